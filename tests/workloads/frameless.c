/* Calls that GCC makes without a frame, and a function that never returns. */
#include "work.h"

static long rounds = 100000;

NOINLINE static void hash(void) { SPIN(rounds); }
NOINLINE static void look_up(void) { hash(); KEEP_FRAME(); }
NOINLINE static void handle(void) { look_up(); KEEP_FRAME(); }
NOINLINE static void finish(void) { rounds = 200000000; hash(); exit(0); }
NOINLINE void follows(void) { SPIN(rounds); }

int main(int argc, char **argv) {
    FOR_MILLISECONDS(atof(argv[1])) handle();
    finish();
}
