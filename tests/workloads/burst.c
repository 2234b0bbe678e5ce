/* Needs no copy of its stack for a long time, and then briefly a deep one. */
#include "work.h"

NOINLINE void steady(double milliseconds) { FOR_MILLISECONDS(milliseconds) SPIN(5000000); }

/* Like a library's code, it keeps a number where the frame pointer was. */
NOINLINE __attribute__((optimize("omit-frame-pointer"))) void burst(int depth) {
    volatile char locals[300];
    __asm__ volatile("mov $7, %%ebp" ::: "rbp");
    locals[0] = 0;
    if (depth > 0) burst(depth - 1);
    else SPIN(100000000);
    locals[1] = locals[0];
}

int main(int argc, char **argv) {
    steady(atof(argv[1]));
    burst(200);
    KEEP_FRAME();
}
