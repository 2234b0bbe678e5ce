/** After a line of input, serves for some seconds with a large live heap.
 * With an argument, it collects five times. */
public class Pause {
    record Node(Node next, long value) {}

    static Node[] live = new Node[1000];
    static long sink;

    static void serve(long milliseconds) throws InterruptedException {
        for (long end = System.nanoTime() + milliseconds * 1000000; System.nanoTime() < end; Thread.sleep(5))
            for (int at = 0; at < 20000; at++) sink = sink * 31 + at;
    }

    public static void main(String[] arguments) throws Exception {
        for (int at = 0; at < 14000000; at++) live[at * 7 % 1000] = new Node(live[at * 7 % 1000], at);
        System.out.println("up");
        System.in.read();
        for (int round = 0; round < 5; round++) {
            serve(300);
            if (arguments.length > 0) System.gc();
        }
        serve(300);
    }
}
