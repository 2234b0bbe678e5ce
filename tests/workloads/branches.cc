// Branches that go each way in known shares. Both arms of each do the same work.
#define WORK(n) asm volatile(".rept 60\n imul %0, %0\n .endr\n # " #n : "+r"(value))

namespace shop {

// Nine in ten, on lines of their own.
__attribute__((noinline)) long mostly(long turn, long value) {
    if (turn % 10 != 0)
        WORK(1);
    else
        WORK(2);
    return value;
}

// One in five, within one line, in a function that is inlined.
static inline long pick(long turn, long value) {
    if (turn % 5 == 0) WORK(3); else WORK(4);
    return value;
}

__attribute__((noinline)) long seldom(long turn, long value) { return pick(turn, value) + 1; }

__attribute__((noinline)) long never(long turn, long value) {
    if (turn < 0)
        WORK(5);
    else
        WORK(6);
    return value;
}

}

int main(int count, char **) {
    long value = count;
    for (long round = 0; round < 50000; round++) {
        // Long runs, so that no branch is mispredicted.
        for (int i = 0; i < 100; i++) value = shop::mostly(round, value);
        for (int i = 0; i < 100; i++) value = shop::seldom(round, value);
        for (int i = 0; i < 100; i++) value = shop::never(round + count, value);
    }
    return value == 7;
}
