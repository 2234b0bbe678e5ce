// Works in a fiber of the C library's, or with -DBOOST in one of Boost's.
#include <ucontext.h>
#include "work.h"
#ifdef BOOST
#include <boost/context/fiber.hpp>
#endif

static double milliseconds;

NOINLINE void in_fiber() { FOR_MILLISECONDS(milliseconds) SPIN(500000); }
NOINLINE void fiber_entry() { in_fiber(); KEEP_FRAME(); }

int main(int, char **argv) {
    milliseconds = atof(argv[1]);
#ifdef BOOST
    using boost::context::fiber;
    fiber([](fiber &&back) { fiber_entry(); return std::move(back); }).resume();
#else
    ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = {malloc(1 << 16), 0, 1 << 16};
    fiber.uc_link = &back;
    makecontext(&fiber, fiber_entry, 0);
    swapcontext(&back, &fiber);
#endif
}
