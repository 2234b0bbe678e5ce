/* A server's heap: requests that churn, a cache of steady size, and a leak.
 * Arguments: the size of a leaked block, how many requests pass between two (0 for no leak), the
 * rounds of other work for each block, and the number of threads. For each line on standard input it
 * prints the bytes leaked, the requests served and the bytes asked for so far. With -DSTALLS, also the
 * microseconds spent in requests that took twenty times as long as usual, and the most in a row. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "work.h"

#ifndef ENTRIES
#define ENTRIES 20000
#endif
#define MOST_BLOCKS 220

static long leak_size, between_leaks, rounds;
static atomic_long leaked, served, asked, ready, stalled, longest_stall;
static __thread uint64_t seed;

static uint64_t draw(void) {
    return (seed = seed * 6364136223846793005 + 1442695040888963407) >> 33;
}

static inline __attribute__((always_inline)) void *filled(size_t size) {
    uint64_t *block = malloc(size);
    memset(block, (int)draw(), size);
    block[1] = draw();
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

NOINLINE void remember_session(void) {
    filled(leak_size);
    leaked += leak_size;
}

NOINLINE void cache_result(void **entry) {
    free(*entry);
    *entry = filled(400 + draw() % 400);
}

NOINLINE long parse_request(void) {
    void *blocks[MOST_BLOCKS];
    long count = 20 + draw() % (MOST_BLOCKS - 20), bytes = 0;
    for (int at = 0; at < count; at++) {
        size_t size = 16 + draw() % (at % 8 ? 112 : 2000);
        blocks[at] = filled(size);
        bytes += size;
        SPIN(rounds);
    }
    while (count > 0) free(blocks[--count]);
    return bytes;
}

/* One slow request alone has met an interrupt or another process. */
static inline void time_request(void) {
    static __thread double last, usual = 1, stretch;
    static __thread int slow;
    double now = wall_milliseconds(), taken = now - last;
    last = now;
    if (taken > 20 * usual) {
        stretch += taken, slow++;
        return;
    }
    if (slow > 3) stalled += (long)(stretch * 1000);
    if (slow > 3 && stretch * 1000 > longest_stall) longest_stall = stretch * 1000;
    usual += (taken - usual) / 1000, stretch = slow = 0;
}

static void *serve(void *number) {
    seed = (uintptr_t)number;
    void **cache = calloc(ENTRIES, sizeof *cache);
    for (int at = 0; at < 6 * ENTRIES; at++) cache_result(&cache[at < ENTRIES ? at : draw() % ENTRIES]);
    ready++;
    for (;;) {
        asked += parse_request();
#ifdef STALLS
        time_request();
#endif
        cache_result(&cache[draw() % ENTRIES]);
        if (between_leaks && draw() % between_leaks == 0) remember_session();
        served++;
    }
    return NULL;
}

int main(int count, char **arguments) {
    if (count != 5) return 2;
    leak_size = atol(arguments[1]), between_leaks = atol(arguments[2]), rounds = atol(arguments[3]);
    long threads = atol(arguments[4]);
    pthread_t thread;
    for (long number = 1; number <= threads; number++) pthread_create(&thread, NULL, serve, (void *)number);
    while (ready < threads) nanosleep(&(struct timespec){0, 1000000}, NULL);
    puts("up"), fflush(stdout);
    while (getchar() != EOF)
        printf("%ld %ld %ld %ld %ld\n", leaked, served, asked, stalled, longest_stall), fflush(stdout);
}
