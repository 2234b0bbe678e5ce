import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * For MILLISECONDS, loads classes, runs each briefly, and unloads it. `made_N` only ever calls
 * `mark_K` with K = N % 7, so any other pair has a wrong name.
 */
public class Churn extends ClassLoader {
    static long sink;
    static String secret;

    static void spin() {
        for (long at = 0; at < 50; at++) sink = (sink * 31 + at) % 1000003;
    }

    public static void mark_0() { spin(); }
    public static void mark_1() { spin(); }
    public static void mark_2() { spin(); }
    public static void mark_3() { spin(); }
    public static void mark_4() { spin(); }
    public static void mark_5() { spin(); }
    public static void mark_6() { spin(); }

    public static class made_0000000 implements Runnable {
        public void run() {
            mark_0();
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = Files.readAllBytes(Paths.get("Churn$made_0000000.class"));
        String template = new String(file, StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        for (int number = 1000000; System.nanoTime() < end; number++) {
            String text = template.replace("made_0000000", "made_" + number).replace("mark_0", "mark_" + number % 7);
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            Runnable made = (Runnable) new Churn().defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
            // Some run for long enough to be compiled.
            for (int round = number % 4 == 0 ? 20000 : 150; round > 0; round--) made.run();
            secret = ("SECRET" + number).intern();
            if (number % 16 == 0) System.gc();
        }
    }
}
