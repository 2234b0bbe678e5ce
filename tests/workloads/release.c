/* A mostly idle server, whose workers come and go. With -DBAD, each request also runs `audit`. */
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

NOINLINE void render(long rounds) { SPIN(3 * rounds); }
NOINLINE void parse(long rounds) { SPIN(2 * rounds); }
NOINLINE void audit(long rounds) { SPIN(5 * rounds); }

int main(int argc, char **argv) {
    for (double end = wall_milliseconds() + atof(argv[1]); wall_milliseconds() < end; wait(NULL)) {
        if (fork()) continue;
        srand(getpid());
        for (int request = 0; request < 50; request++) {
            long rounds = 200000 + rand() % 400000;
            render(rounds);
            parse(rounds);
#ifdef BAD
            audit(rounds);
#endif
            usleep(rand() % 20000);
        }
        _exit(0);
    }
}
