import java.lang.instrument.Instrumentation;

/** An agent that has its own class redefined again and again. `callsN` only ever calls `workN`. */
public class Redefine {
    static Instrumentation agent;
    static long sink;

    static class Target {
        static void work1() { for (int at = 0; at < 100000; at++) sink += at; }
        static void work2() { for (int at = 0; at < 100000; at++) sink ^= at; }
    }

    static void calls1() { Target.work1(); }
    static void calls2() { Target.work2(); }

    public static void premain(String options, Instrumentation given) {
        agent = given;
    }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < 12; round++) {
            for (int call = 0; call < 20; call++) {
                calls1();
                calls2();
            }
            agent.retransformClasses(Target.class);
            System.gc();
        }
    }
}
