// Fills a list that it frees all at once, again and again, and a table whose entries it links anew.
// Only the table grows.

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct node {
    struct node *next;
    long key, rest[6];
};

static struct node *batch, *table;
static long keys;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

__attribute__((noinline)) void add_to_batch(void) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){batch, ++keys};
    batch = node;
}

__attribute__((noinline)) void add_to_table(void) {
    struct node *node = malloc(3 * sizeof *node);
    *node = (struct node){table, ++keys};
    table = node;
}

int main(void) {
    puts("up");
    fflush(stdout);
    for (;;) {
        double due = now();
        for (int number = 0; number < 30000; number++) {
            add_to_batch();
            if (number % 10 == 0) add_to_table();
            for (due += 1e-5; now() < due;) {}
        }
        for (struct node *next; batch; batch = next) {
            next = batch->next;
            free(batch);
        }
        struct node *reversed = NULL;
        for (struct node *next; table; table = next) {
            next = table->next;
            table->next = reversed;
            reversed = table;
        }
        table = reversed;
    }
}
