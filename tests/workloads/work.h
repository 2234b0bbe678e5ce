/* What the C and C++ workloads share. Each takes the milliseconds of CPU time to use. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline, noclone))
/* After a call, it keeps the compiler from turning the call into a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")
#define SPIN(rounds) \
    for (long spun = (rounds); spun > 0; spun--) __asm__ volatile("")

static inline double cpu_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static inline double wall_milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

#define FOR_MILLISECONDS(length) \
    for (double until = cpu_milliseconds() + (length); cpu_milliseconds() < until;)

/* With -DTIMED, a workload with one thread that never sleeps adds a line to the file `times`: its
 * CPU time, and how long it held a CPU, which includes what a hypervisor took meanwhile. */
#ifdef TIMED
static double cpu_at_start, held_at_start;

/* A clock that stands still while this thread waits for a CPU. */
static double held_milliseconds(void) {
    double queued;
    FILE *stats = fopen("/proc/thread-self/schedstat", "r");
    if (!stats || fscanf(stats, "%*f %lf", &queued) != 1) abort();
    fclose(stats);
    return wall_milliseconds() - queued / 1e6;
}

__attribute__((constructor)) static void start_timing(void) {
    cpu_at_start = cpu_milliseconds(), held_at_start = held_milliseconds();
}

__attribute__((destructor)) static void end_timing(void) {
    double cpu = cpu_milliseconds() - cpu_at_start, held = held_milliseconds() - held_at_start;
    FILE *times = fopen("times", "a");
    if (!times || fprintf(times, "%f %f\n", cpu, held) < 0 || fclose(times)) abort();
}
#endif
