/* large_map MEGABYTES MILLISECONDS: writes a perf map of that size and says `up`. After a line of input
   it runs a thousand of its functions, and renames one now and then. It says `done`, and waits for a line. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "work.h"

/* push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
enum { LINE = 80, SIZE = 16, HOT = 1000 };

static void name(FILE *map, char *code, const char *tier) {
    fprintf(map, "%012lx %x %-63s\n", (long)code, SIZE, tier);
}

int main(int argc, char **argv) {
    long functions = atof(argv[1]) * 1e6 / LINE, calls = 0;
    char *heap = mmap(NULL, functions * SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    for (long at = 0; at < functions; at++) {
        memcpy(heap + at * SIZE, CODE, sizeof CODE);
        name(map, heap + at * SIZE, "first tier");
    }
    setbuf(stdout, NULL);
    fflush(map);
    puts("up");
    getchar();
    FOR_MILLISECONDS(atof(argv[2])) {
        char *code = heap + rand() % HOT * (functions / HOT) * SIZE;
        if (++calls % 100 == 0) name(map, code, "second tier"), fflush(map);
        ((void (*)(long))code)(500000);
    }
    puts("done");
    getchar();
    unlink(path);
}
