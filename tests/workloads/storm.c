/* Starts and reaps so many processes as quickly as it can. One in fifty runs a program. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int left = atoi(argv[1]); left > 0; left--) {
        if (vfork() == 0) {
            if (left % 50 == 0) execl("/bin/true", "true", NULL);
            _exit(0);
        }
        if (wait(NULL) < 0) return 1;
    }
}
