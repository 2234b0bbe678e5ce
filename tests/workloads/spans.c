/* Two threads that switch spans every few microseconds. Each span has a function of its own.
 * Arguments: milliseconds, and with -DLOADS the library that publishes. It starts at a line on its input. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "work.h"

#ifdef LOADS
static void (*attach)(void *), (*publish_keys)(void);
#else
void attach(void *), publish_keys(void);
#endif

struct record {
    uint8_t trace_id[16], span_id[8], valid, flags;
    uint16_t size;
    char attributes[64];
};

#define WORK(name, rounds) \
    NOINLINE void name(void) { SPIN(rounds); }
WORK(in_cart, 30001)
WORK(in_search, 20002)
WORK(in_damaged, 5003)
WORK(while_invalid, 5004)
WORK(between_spans, 10005)

NOINLINE void sleep_in_cart(void) {
    nanosleep(&(struct timespec){0, 30000000}, NULL);
    KEEP_FRAME();
}

/* Key 0 is `user`, with another value each time, and key 1 is `route`. */
static void fill(struct record *record, int id, const char *route, unsigned user) {
    memset(record->trace_id, id, 16), memset(record->span_id, id + 1, 8);
    record->size = sprintf(record->attributes, "%c%csecret%06u%c%c%s", 0, 12, user % 1000000, 1,
                           (int)strlen(route), route);
    record->valid = 1;
}

static void *serve(void *milliseconds) {
    struct record cart, search, damaged;
    unsigned user = 0;
    fill(&damaged, 0xd0, "/damaged", 0);
    damaged.valid = 9;
    FOR_MILLISECONDS(atof(milliseconds)) {
        fill(&cart, 0xa0, "/cart", user++), fill(&search, 0xb0, "/search", user++);
        attach(&cart), in_cart();
        attach(&search), in_search();
        search.valid = 0, while_invalid();
        attach(&damaged), in_damaged();
        attach(NULL), between_spans();
    }
    attach(&cart), sleep_in_cart(), attach(NULL);
    return NULL;
}

int main(int count, char **arguments) {
#ifdef LOADS
    void *library = dlopen(arguments[2], RTLD_NOW);
    attach = dlsym(library, "attach"), publish_keys = dlsym(library, "publish_keys");
#endif
    publish_keys();
    puts("up"), fflush(stdout), getchar();
    pthread_t thread;
    pthread_create(&thread, NULL, serve, arguments[1]);
    serve(arguments[1]);
    pthread_join(thread, NULL);
    /* The names of its keys can be read only while it lives. */
    puts("done"), fflush(stdout), getchar();
}
