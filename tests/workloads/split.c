/* Spends half, three tenths and a fifth of its time in three functions. */
#include "work.h"

NOINLINE void burn(long rounds) { SPIN(rounds); }
NOINLINE void half(long unit) { burn(5 * unit); KEEP_FRAME(); }
NOINLINE void three_tenths(long unit) { burn(3 * unit); KEEP_FRAME(); }
NOINLINE void fifth(long unit) { burn(2 * unit); KEEP_FRAME(); }

int main(int argc, char **argv) {
    FOR_MILLISECONDS(atof(argv[1])) {
        long unit = 300000 + rand() % 300000;
        half(unit);
        three_tenths(unit);
        fifth(unit);
    }
}
