// crowd COUNT: so many processes of fifty programs and of many sizes, which sleep. One in ten wakes
// every 20 s, and changes its size.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

static void live(int number) {
    char name[16];
    snprintf(name, sizeof name, "crowd%d", number % 50);
    prctl(PR_SET_NAME, name);
    srand(number);
    for (;;) {
        size_t size = (1 + rand() % (number % 10 ? 500 : 20)) * 4096;
        void *block = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(block, 1, size);
        sleep(number % 10 ? 1000000 : 20);
        munmap(block, size);
    }
}

int main(int argc, char **argv) {
    for (int number = 0; number < atoi(argv[1]); number++)
        if (fork() == 0) live(number);
    pause();
}
