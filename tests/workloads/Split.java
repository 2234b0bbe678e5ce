/** Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line. */
public class Split {
    static long sink;

    static long spin(long rounds) {
        long total = sink;
        for (long at = 0; at < rounds; at++) total = (total * 31 + at) % 1000003; // hot
        return total;
    }

    static long half() {
        return spin(50000); // half
    }

    static long third() {
        return spin(30000); // third
    }

    static long fifth() {
        return spin(20000); // fifth
    }

    static void serve() {
        sink = half() + third() + fifth();
    }

    public static void main(String[] arguments) throws Exception {
        if (arguments.length > 1) {
            System.out.println("up");
            System.in.read();
        }
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        long rounds = 0;
        for (; System.nanoTime() < end; rounds++) serve();
        System.out.println(rounds);
    }
}
