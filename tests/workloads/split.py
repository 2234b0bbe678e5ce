"""Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line."""

import sys, time
from itertools import repeat


def spin(rounds):
    total = 0
    # Small numbers are cached. The allocator would cost one caller more than another.
    for _ in repeat(None, 2 * rounds): total = (total + total + 7) % 101  # hot
    return total


class Cart:
    def half(self, size):
        return spin(5 * size)  # half

    def third(self, size):
        return spin(3 * size)  # third

    def fifth(self, size):
        return spin(2 * size)  # fifth


def serve(cart, size):
    cart.half(size)
    cart.third(size)
    cart.fifth(size)


def main():
    if "wait" in sys.argv:
        print("up", flush=True)
        sys.stdin.readline()
    end = time.process_time() + int(sys.argv[1]) / 1000
    rounds = 0
    while time.process_time() < end:
        # A round of one length would fall in step with the timer.
        serve(Cart(), 500 + rounds * rounds * 617 % 997)
        rounds += 1


main()
