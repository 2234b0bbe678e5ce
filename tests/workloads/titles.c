/* Forks workers that give themselves a title, longer than the arguments, as database servers do. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include "work.h"

NOINLINE void reading(double milliseconds) { FOR_MILLISECONDS(milliseconds) SPIN(100000); }
NOINLINE void writing(double milliseconds) { FOR_MILLISECONDS(milliseconds) SPIN(100001); }

int main(int argc, char **argv) {
    for (int round = 0; round < 20; round++) {
        if (fork() == 0) {
            strcpy(argv[0], "titles: worker reading");
            reading(5);
            strcpy(argv[0], "titles: worker writing");
            writing(5);
            _exit(0);
        }
        wait(NULL);
    }
}
