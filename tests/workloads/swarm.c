/* swarm COUNT CGROUP PROGRAM ARGUMENTS...: runs the program that often, one after another, and prints
 * the milliseconds of CPU time that they used. CGROUP is "-", a folder into which each moves itself,
 * or "+" and a folder in which each is born. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include "work.h"

static int start_in(const char *cgroup) {
    if (*cgroup == '-') return fork();
    int folder = open(cgroup + (*cgroup == '+'), O_DIRECTORY | O_CLOEXEC), child;
    struct clone_args born = {.flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = folder};
    if (*cgroup == '+') child = syscall(SYS_clone3, &born, sizeof born);
    else if ((child = fork()) == 0 && write(openat(folder, "cgroup.procs", O_WRONLY), "0", 1) != 1) _exit(1);
    close(folder);
    return child;
}

int main(int argc, char **argv) {
    for (int left = atoi(argv[1]), status; left > 0; left--) {
        if (start_in(argv[2]) == 0) _exit(execv(argv[3], argv + 3));
        if (wait(&status) < 0 || status != 0) return 1;
    }
    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    printf("%ld\n", (used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000 + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1000);
}
