/* Calls its work through generated code that has no frame record, as `python -X perf` does. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include "work.h"

/* sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
const unsigned char CODE[] = {0x48, 0x83, 0xec, 0x08, 0xff, 0xd7, 0x48, 0x83, 0xc4, 0x08, 0xc3};

NOINLINE void _PyEval_EvalFrameDefault(void) { SPIN(3000000); }

int main(int argc, char **argv) {
    void (*code)(void (*)(void)) = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, CODE, sizeof CODE);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%p b py::hot_loop:hot.py\n", code);
    fclose(map);
    FOR_MILLISECONDS(atof(argv[1])) code(_PyEval_EvalFrameDefault);
}
