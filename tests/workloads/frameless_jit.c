/* For MILLISECONDS, runs generated code that has other things than a frame pointer in its register. */
#include <string.h>
#include <sys/mman.h>
#include "work.h"

/* push %rbp; push %rbx; sub $24, %rsp; mov %rdi, %rbp; 1: dec %rbp; jnz 1b; add $24, %rsp; pop %rbx; pop %rbp; ret */
const unsigned char CODE[] = {0x55, 0x53, 0x48, 0x83, 0xec, 24, 0x48, 0x89, 0xfd, 0x48, 0xff, 0xcd, 0x75, 0xfb, 0x48, 0x83, 0xc4, 24, 0x5b, 0x5d, 0xc3};

NOINLINE void enter(void (*code)(long), double milliseconds) { FOR_MILLISECONDS(milliseconds) code(3000000); }

int main(int argc, char **argv) {
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    enter(memcpy(page + 4096 - sizeof CODE, CODE, sizeof CODE), atof(argv[1]));
    return 0;
}
