/* Is busy in one function for a tenth of each period and in another for the rest, by the clock.
 * Prints the percentage of its CPU time that the first one got. */
#include "work.h"

NOINLINE void tenth(double until) { while (wall_milliseconds() < until) SPIN(500); }
NOINLINE void rest(double until) { while (wall_milliseconds() < until) SPIN(501); }

int main(int argc, char **argv) {
    double period = 1000 / atof(argv[2]), start = wall_milliseconds(), in_tenth = 0;
    for (double at = start; at < start + atof(argv[1]); at += period) {
        double before = cpu_milliseconds();
        tenth(at + period / 10);
        in_tenth += cpu_milliseconds() - before;
        rest(at + period);
    }
    printf("%f\n", 100 * in_tenth / cpu_milliseconds());
}
