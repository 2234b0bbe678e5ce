/* Moves its own code onto anonymous memory, as is done to get huge pages, and then works. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/mman.h>
#include "work.h"

extern char _init[], etext[];

NOINLINE void work(double milliseconds) { FOR_MILLISECONDS(milliseconds) SPIN(500000); }

int main(int argc, char **argv) {
    char *code = _init - (size_t)_init % 4096;
    size_t size = (etext - code + 4095) / 4096 * 4096;
    char *copy = mmap(0, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, code, size);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code) != code) abort();
    mprotect(code, size, PROT_READ | PROT_EXEC);
    if (argc > 2) { puts("ready"); fflush(stdout); getchar(); }
    work(atof(argv[1]));
    KEEP_FRAME();
}
