/* An event loop with a 10 ms timer, which is busy for 3 ms of each turn. It runs for MILLISECONDS,
 * stalls for STALL ms after each EVERY, and prints how long each stall took. */
#include <sys/epoll.h>

#include "work.h"

#define FOR_WALL_MILLISECONDS(length) \
    for (double until = wall_milliseconds() + (length); wall_milliseconds() < until;) SPIN(20000)

NOINLINE void handle_request(void) { FOR_WALL_MILLISECONDS(3); }
NOINLINE void rebuild_index(double length) { FOR_WALL_MILLISECONDS(length); }

int main(int argc, char **argv) {
    double now = wall_milliseconds(), end = now + atof(argv[1]);
    double stall = atof(argv[2]), every = atof(argv[3]), next_stall = now + every / 2;
    struct epoll_event event;
    for (int poller = epoll_create1(0); (now = wall_milliseconds()) < end;) {
        if (stall > 0 && now >= next_stall) {
            rebuild_index(stall);
            printf("%f\n", wall_milliseconds() - now);
            next_stall += every;
        }
        epoll_wait(poller, &event, 1, 7);
        handle_request();
    }
}
