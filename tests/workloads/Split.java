/** Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line. */
public class Split {
    static long sink;

    static long spin(long rounds) {
        long total = sink;
        for (long at = 0; at < rounds; at++) total = (total * 31 + at) % 1000003; // hot
        return total;
    }

    static long half(long size) {
        return spin(5 * size); // half
    }

    static long third(long size) {
        return spin(3 * size); // third
    }

    static long fifth(long size) {
        return spin(2 * size); // fifth
    }

    static void serve(long size) {
        sink = half(size) + third(size) + fifth(size);
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) {
            System.out.println("up");
            System.in.read();
        }
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        long rounds = 0;
        // A round of one length would fall in step with the timer.
        for (; System.nanoTime() < end; rounds++) serve(5000 + rounds * rounds * 6173 % 9973);
        System.out.println(rounds);
    }
}
