// Works in two inlined methods of one name, in a coroutine, and in one of two functions that are alike.
#include <coroutine>
#include "work.h"

namespace {
struct Parser { __attribute__((always_inline)) void run() { SPIN(300000); } };
struct Writer { __attribute__((always_inline)) void run() { SPIN(300001); } };
}

struct Task {
    struct promise_type {
        Task get_return_object() { return {}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_never final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
};

namespace net {
NOINLINE Task serve(long rounds) { SPIN(rounds); co_return; }
}

NOINLINE void add_prices(long rounds) { SPIN(rounds); }
NOINLINE void add_weights(long rounds) { SPIN(rounds); }
NOINLINE void bill(long rounds) { add_prices(rounds); KEEP_FRAME(); }
NOINLINE void ship(long rounds) { add_weights(rounds + 1); KEEP_FRAME(); }
NOINLINE void convert() { Parser().run(); Writer().run(); }

int main(int, char **argv) {
    FOR_MILLISECONDS(atof(argv[1])) {
        long rounds = 200000 + rand() % 200000;
        convert(), net::serve(rounds), bill(rounds), ship(rounds);
    }
}
