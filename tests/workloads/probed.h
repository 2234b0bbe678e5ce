/* For workloads whose every allocation is to be seen. */
#include <stdlib.h>
#include <unistd.h>

/* A probe is a breakpoint at the start of `malloc`. */
static void wait_for_probes(void) {
    void *(*volatile function)(size_t) = malloc;
    for (int tries = 0; tries < 3000 && *(volatile unsigned char *)function != 0xcc; tries++) usleep(10000);
}
