/* mappings COUNT: maps so many pages of code, no two of which the kernel can join. It says `up`, waits
   for a line, works a little, and says `done`. */
#include <sys/mman.h>
#include "work.h"

int main(int argc, char **argv) {
    for (int left = atoi(argv[1]); left > 0; left--) {
        int protection = PROT_READ | PROT_EXEC | (left % 2 ? PROT_WRITE : 0);
        if (mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) return 1;
        /* Slowly enough that no record is lost. */
        SPIN(20000);
    }
    setbuf(stdout, NULL);
    puts("up");
    getchar();
    FOR_MILLISECONDS(50) SPIN(100000);
    puts("done");
}
