/* Each thread blocks for good in one way, in a function of that name. */
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>
#include "work.h"

static int silent[2], joinable = 2, contended = 2;

#define WAITER(name, call) NOINLINE void *name(void *unused) { char byte; for (;;) (void)!(call); return &byte == unused ? unused : NULL; }
WAITER(in_read, read(silent[0], &byte, 1))
WAITER(in_poll, poll(&(struct pollfd){silent[0], POLLIN}, 1, -1))
WAITER(in_epoll, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1))
WAITER(in_select, select(silent[0] + 1, &(fd_set){{1L << silent[0]}}, NULL, NULL, NULL))
/* As glibc 2.43 joins a thread, and as any glibc waits for a mutex that processes share. */
WAITER(in_new_join, syscall(SYS_futex, &joinable, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 2, NULL, NULL, FUTEX_BITSET_MATCH_ANY))
WAITER(in_shared_mutex, syscall(SYS_futex, &contended, FUTEX_WAIT, 2, NULL))

int main(void) {
    void *(*waiters[])(void *) = {in_read, in_poll, in_epoll, in_select, in_new_join, in_shared_mutex};
    pthread_t thread;
    if (pipe(silent)) return 1;
    for (int at = 0; at < 6; at++) pthread_create(&thread, NULL, waiters[at], NULL);
    usleep(400000);
}
