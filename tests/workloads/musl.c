// Spends MILLISECONDS in the C library's sorting, formatting, matching and allocation, on two threads.
#include <pthread.h>
#include <regex.h>
#include <string.h>
#include "work.h"

static long milliseconds;

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

NOINLINE static void sorts(void) {
    int numbers[2000];
    for (int at = 0; at < 2000; at++) numbers[at] = at * 7919 % 2003;
    qsort(numbers, 2000, sizeof *numbers, compare);
}

NOINLINE static void formats(void) {
    char text[64];
    for (int at = 0; at < 1500; at++) {
        snprintf(text, sizeof text, "%g %d", at / 7.0, at);
        if (strtod(text, 0) < 0) abort();
    }
}

NOINLINE static void matches(void) {
    regex_t pattern;
    regcomp(&pattern, "([a-z]+)@([a-z]+)\\.(org|net)", REG_EXTENDED);
    for (int at = 0; at < 200; at++) regexec(&pattern, "write to the shop at orders@shop.net today", 0, 0, 0);
    regfree(&pattern);
    KEEP_FRAME();
}

NOINLINE static void allocates(void) {
    for (int at = 1; at < 2000; at++) {
        char *volatile block = malloc(at * 5);
        memset(block, at, at * 5);
        free(block);
    }
}

NOINLINE static void *serve(void *unused) {
    while (clock() / (CLOCKS_PER_SEC / 1000) < milliseconds) sorts(), formats(), matches(), allocates();
    return unused;
}

int main(int count, char **arguments) {
    pthread_t other;
    milliseconds = atol(arguments[count - 1]);
    pthread_create(&other, 0, serve, 0);
    serve(0);
    pthread_join(other, 0);
    return 0;
}
