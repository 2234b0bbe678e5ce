/* Takes page faults in two functions, three to one, and gives up its CPU in a third. It prints its
 * own count of faults and of context switches. */
#include <sys/mman.h>
#include <sys/resource.h>

#include "work.h"

static inline __attribute__((always_inline)) void touch(long pages) {
    char *memory = mmap(NULL, pages * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, pages * 4096, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) ((volatile char *)memory)[page * 4096] = 1;
    munmap(memory, pages * 4096);
}

NOINLINE void many(long pages) { touch(3 * pages); }
NOINLINE void few(long pages) { touch(pages); }

NOINLINE void rest(void) {
    nanosleep(&(struct timespec){0, 200000}, NULL);
    KEEP_FRAME();
}

int main(int count, char **arguments) {
    for (int round = 0; round < 1000; round++) many(atol(arguments[1])), few(atol(arguments[1])), rest();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %ld\n", usage.ru_minflt + usage.ru_majflt, usage.ru_nvcsw + usage.ru_nivcsw);
}
