/* scale KIND THREADS MILLISECONDS: the same CPU time, shared so that one thing keeps it from scaling.
 * Prints, in milliseconds, its CPU time by getrusage, its elapsed time, and the last thread's time in `nap`. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include "work.h"

static const char *kind;
static int threads;
static double total, napped;
static cpu_set_t allowed;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static int chunks_left;
static atomic_int is_done;

static int is(const char *name) { return strcmp(kind, name) == 0; }

NOINLINE static void burn(double milliseconds) { FOR_MILLISECONDS(milliseconds) SPIN(200000); }
NOINLINE static void prepare(double milliseconds) { burn(milliseconds); KEEP_FRAME(); }
NOINLINE static void spin_until_done(void) { while (!is_done) {} }
NOINLINE static void nap(double milliseconds) { usleep(milliseconds * 1000); KEEP_FRAME(); }

NOINLINE static int take_chunk(void) {
    pthread_mutex_lock(&lock);
    int has_chunk = chunks_left-- > 0;
    if (has_chunk) burn(total / 100);
    pthread_mutex_unlock(&lock);
    return has_chunk;
}

/* The scheduler can take a while to part two new threads. */
static void take_cpu(long number) {
    number %= CPU_COUNT(&allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && number-- == 0) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(cpu, &one);
            sched_setaffinity(0, sizeof one, &one);
        }
    }
}

NOINLINE static void *worker(void *argument) {
    long number = (long)argument;
    take_cpu(number);
    double share = total / threads;
    if (is("lock")) {
        while (take_chunk()) {}
    } else if (is("uneven") || is("processes")) {
        burn(threads == 1 ? total : number == 0 ? total * 3 / 4 : total / 4 / (threads - 1));
    } else if (is("spinner")) {
        if (number == 0) burn(total), is_done = 1;
        else spin_until_done();
    } else if (is("sleeper")) {
        double own = 0;
        for (int round = 0; round < 10; round++) {
            burn(share / 10);
            double start = wall_milliseconds();
            nap(total * 1.5 / 10);
            own += wall_milliseconds() - start;
        }
        if (number == threads - 1) napped = own;
    } else if (is("polite")) {
        /* Real-time threads would otherwise take turns of 100 ms. */
        for (int round = 0; round < 50; round++) burn(share / 50), sched_yield();
    } else if (is("pool")) {
        for (int round = 0; round < 4; round++) {
            if (number == 0) prepare(total / 8);
            pthread_barrier_wait(&barrier);
            burn(share / 8);
            pthread_barrier_wait(&barrier);
        }
    } else {
        burn(is("serial") ? share / 2 : share);
    }
    KEEP_FRAME();
    return NULL;
}

/* Most runtimes have such a thread, and it holds nothing up. */
static void *keep_time(void *unused) {
    for (;;) usleep(50000);
    return unused;
}

static double milliseconds_of(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1e3 + (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e3;
}

int main(int argc, char **argv) {
    double start = wall_milliseconds();
    kind = argv[1], threads = atoi(argv[2]), total = atof(argv[3]), chunks_left = 100;
    sched_getaffinity(0, sizeof allowed, &allowed);
    pthread_barrier_init(&barrier, NULL, threads);
    pthread_t timer, workers[threads];
    if (is("processes")) {
        for (long number = threads - 1; number >= 0; number--) if (fork() == 0) _exit(worker((void *)number) != NULL);
        while (wait(NULL) > 0) {}
    } else {
        pthread_create(&timer, NULL, keep_time, NULL);
        if (is("serial")) prepare(total / 2);
        for (long number = threads - 1; number >= 0; number--) pthread_create(&workers[number], NULL, worker, (void *)number);
        for (int number = 0; number < threads; number++) pthread_join(workers[number], NULL);
    }
    double used = milliseconds_of(RUSAGE_SELF) + milliseconds_of(RUSAGE_CHILDREN);
    printf("%f %f %f\n", used, wall_milliseconds() - start, napped);
}
