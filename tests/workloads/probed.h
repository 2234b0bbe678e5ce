/* For workloads whose every allocation is to be seen. */
#include <stdlib.h>
#include <unistd.h>

#ifdef __aarch64__
#define BREAKPOINT 0xa0
#else
#define BREAKPOINT 0xcc
#endif

/* A probe is a breakpoint at the start of `malloc`. */
static void wait_for_probes(void) {
    void *(*volatile function)(size_t) = malloc;
    for (int tries = 0; tries < 3000 && *(volatile unsigned char *)function != BREAKPOINT; tries++) usleep(10000);
}
