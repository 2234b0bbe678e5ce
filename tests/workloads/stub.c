/* Stays in the stub for getppid: some processors hardly ever take an interrupt in one. For x86-64, with -z norelro. */
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#include "work.h"

static void finish(int signal) { _exit(0); }

/* Points the stub's `jmp *slot(%rip)` at the stub itself. */
static void close_the_loop(void) {
    char *stub;
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(stub));
    char *jump = stub;
    while (memcmp(jump, "\xff\x25", 2)) jump++;
    int distance;
    memcpy(&distance, jump + 2, sizeof distance);
    *(char *volatile *)(jump + 6 + distance) = stub;
}

NOINLINE void caller(void) { getppid(); KEEP_FRAME(); }

int main(int argc, char **argv) {
    long milliseconds = atol(argv[1]);
    signal(SIGPROF, finish);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {milliseconds / 1000, milliseconds % 1000 * 1000}}, NULL);
    close_the_loop();
    caller();
    return 1;
}
