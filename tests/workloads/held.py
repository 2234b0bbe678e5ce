"""Two workers share a lock for 3 s, beside an idle pool. Three times it is held for STALL ms.
Prints the longest wait that a worker had around each of those times."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

lock, done, waits = threading.Lock(), threading.Event(), []


def update_cart():
    start = time.monotonic()
    with lock:
        waits.append(time.monotonic() - start)
        sum(range(5000))


def worker():
    while not done.is_set():
        update_cart()
        time.sleep(0.002)


def reload_prices(stall):
    with lock:
        time.sleep(stall)


def main():
    pool = ThreadPoolExecutor(4)
    list(pool.map(time.sleep, [0.01] * 4))
    workers = [threading.Thread(target=worker) for _ in range(2)]
    for thread in workers:
        thread.start()
    for _ in range(3):
        time.sleep(0.8)
        waits.clear()
        reload_prices(int(sys.argv[1]) / 1000)
        time.sleep(0.05)
        print(1000 * max(waits, default=0))
    done.set()


main()
