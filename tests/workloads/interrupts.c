/* Watches the clock at the bottom of a recursion of 35 frames, and prints the median length of its
   interruptions, in nanoseconds. */
#include "work.h"

#define MOST 100000
/* Reading the clock takes far less, and any interrupt more. */
#define SHORTEST 500

static long lengths[MOST];

static int by_length(const void *a, const void *b) {
    return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

NOINLINE void watch(double milliseconds) {
    int count = 0;
    long last = nanoseconds(), end = last + milliseconds * 1e6;
    while (last < end && count < MOST) {
        long now = nanoseconds();
        if (now - last >= SHORTEST) lengths[count++] = now - last;
        last = now;
    }
    qsort(lengths, count, sizeof *lengths, by_length);
    printf("%ld\n", lengths[count / 2]);
}

NOINLINE void descend(int depth, double milliseconds) {
    if (depth > 1) descend(depth - 1, milliseconds);
    else watch(milliseconds);
    KEEP_FRAME();
}

int main(int argc, char **argv) {
    descend(30, atof(argv[1]));
    KEEP_FRAME();
}
