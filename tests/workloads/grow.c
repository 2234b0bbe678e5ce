// Holds memory of a known size, as the lines of its standard input say, and answers each with "done".
//
//   anonymous MIB, shared MIB   maps that much more, and writes to it
//   spike MIB                   the same for a moment
//   leak MIB                    a MiB every 20 ms
//   workers COUNT               forks so many, which write to 8 MiB each, and later take another name
//   swap                        sends the last mapping to swap

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *take(size_t bytes, int sharing) {
    return memset(mmap(0, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0), 1, bytes);
}

static void work(void) {
    take(8 << 20, MAP_PRIVATE);
    usleep(500000);
    prctl(PR_SET_NAME, "worker");
    usleep(500000);
    _exit(0);
}

int main(void) {
    char line[64], word[16];
    void *last = 0;
    size_t size = 0;
    while (fgets(line, sizeof line, stdin)) {
        size_t mebibytes = 0;
        sscanf(line, "%15s %zu", word, &mebibytes);
        if (!strcmp(word, "anonymous")) last = take(size = mebibytes << 20, MAP_PRIVATE);
        if (!strcmp(word, "shared")) take(mebibytes << 20, MAP_SHARED);
        if (!strcmp(word, "spike")) munmap(take(mebibytes << 20, MAP_PRIVATE), mebibytes << 20);
        if (!strcmp(word, "swap")) madvise(last, size, MADV_PAGEOUT);
        for (; !strcmp(word, "leak") && mebibytes > 0; mebibytes--) {
            take(1 << 20, MAP_PRIVATE);
            usleep(20000);
        }
        for (; !strcmp(word, "workers") && mebibytes > 0; mebibytes--)
            if (fork() == 0) work();
        while (wait(0) > 0) continue;
        puts("done");
        fflush(stdout);
    }
}
