// Leaks a block of its own size through each way to allocate, slowly enough for every call to be seen.
// It also asks for more than there is, and catches that.
// Without `new`, it is C too. With an argument, it does not wait to be probed.
#include <unistd.h>

#include "probed.h"
#include "work.h"

#ifdef __cplusplus
#include <new>
#define PLAIN extern "C" NOINLINE
#else
#define PLAIN NOINLINE
#endif

static void *volatile kept;

#define WAY(name, allocation) \
    PLAIN void name() { kept = allocation, *(volatile long *)kept = (long)kept; }

static void *aligned() {
    void *block;
    return posix_memalign(&block, 64, 5000) ? NULL : block;
}

WAY(by_malloc, malloc(1000))
WAY(by_calloc, calloc(20, 100))
WAY(by_realloc, realloc(kept = malloc(500), 3000))
WAY(by_aligned_alloc, aligned_alloc(32, 4000))
WAY(by_posix_memalign, aligned())
#ifdef __cplusplus
WAY(by_new, new char[6000])
#else
PLAIN void by_new() {}
#endif

PLAIN void passing() {
    free(kept = malloc(7000));
#ifdef __cplusplus
    delete[] (char *)(kept = new char[7000]);
#endif
}

int main(int count, char **arguments) {
    if (count == 1) wait_for_probes();
    usleep(300000);
    for (int round = 0; round < 50; round++) {
        by_malloc(), by_calloc(), by_realloc(), by_aligned_alloc(), by_posix_memalign(), by_new(), passing();
        usleep(5000);
    }
#ifdef THROWS
    try {
        kept = new char[1L << 60];
    } catch (const std::bad_alloc &) {
    }
#endif
    usleep(500000);
}
