"""Spends 50%, 30% and 20% of MILLISECONDS in three chains of calls. With `wait`, it first reads a line."""

import sys
import time


def spin(rounds):
    total = 0
    for at in range(rounds): total = (total * 31 + at) % 1000003  # hot
    return total


class Cart:
    def half(self):
        return spin(5000)  # half

    def third(self):
        return spin(3000)  # third

    def fifth(self):
        return spin(2000)  # fifth


def serve(cart):
    return cart.half() + cart.third() + cart.fifth()


def main():
    if "wait" in sys.argv:
        print("up", flush=True)
        sys.stdin.readline()
    end = time.process_time() + int(sys.argv[1]) / 1000
    while time.process_time() < end:
        serve(Cart())


main()
