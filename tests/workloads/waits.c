/* waits deadlock: two threads take two locks in opposite orders.
 * waits pipes ROUNDS: two processes pass a byte back and forth. Prints the nanoseconds of a round.
 * waits naps ROUNDS: short sleeps from two places, one three times as long as the other. Prints the microseconds in each. */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>
#include "work.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static inline void take_both(pthread_mutex_t *one, pthread_mutex_t *other) {
    pthread_mutex_lock(one);
    pthread_barrier_wait(&both_hold_one);
    if (one == &first) puts("stuck"), fflush(stdout);
    pthread_mutex_lock(other);
}

NOINLINE static void *forward(void *unused) { take_both(&first, &second); return unused; }
NOINLINE static void *backward(void *unused) { take_both(&second, &first); return unused; }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

NOINLINE static int pass(int from, int to) {
    char byte = 0;
    return write(to, &byte, 1) == 1 && read(from, &byte, 1) == 1;
}

NOINLINE static double brief_nap(void) { double start = now(); usleep(150); return now() - start; }
NOINLINE static double longer_nap(void) { double start = now(); usleep(450); return now() - start; }

int main(int argc, char **argv) {
    if (strcmp(argv[1], "deadlock") == 0) {
        pthread_t one, other;
        pthread_barrier_init(&both_hold_one, NULL, 2);
        pthread_create(&one, NULL, forward, NULL);
        pthread_create(&other, NULL, backward, NULL);
        return pthread_join(one, NULL);
    }
    int rounds = atoi(argv[2]), there[2], back[2];
    if (strcmp(argv[1], "naps") == 0) {
        double brief = 0, longer = 0;
        prctl(PR_SET_TIMERSLACK, 1);
        for (int round = 0; round < rounds; round++) brief += brief_nap(), longer += longer_nap();
        return printf("%f %f\n", brief / 1e3, longer / 1e3) < 0;
    }
    char byte;
    if (pipe(there) || pipe(back)) return 1;
    if (fork() == 0) {
        close(there[1]);
        if (read(there[0], &byte, 1) == 1) while (pass(there[0], back[1])) {}
        return 0;
    }
    double start = now();
    for (int round = 0; round < rounds; round++) pass(back[0], there[1]);
    printf("%f\n", (now() - start) / rounds);
}
