/** For MILLISECONDS, a lambda calls C, which calls `inner`. */
public class Callback {
    static long sink;

    static native long middle();

    static long inner() {
        for (long at = 0; at < 20000; at++) sink = (sink * 31 + at) % 1000003;
        return sink;
    }

    public static void main(String[] arguments) {
        System.load(new java.io.File("libcallback.so").getAbsolutePath());
        Runnable outer = () -> sink = middle();
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        while (System.nanoTime() < end) outer.run();
    }
}
