"""For MILLISECONDS, one thread hashes without the GIL, one sleeps, and a forked child counts."""

import hashlib
import os
import sys
import threading
import time

end = time.monotonic() + int(sys.argv[1]) / 1000


def hashing():
    data = bytes(1 << 22)
    while time.monotonic() < end:
        hashlib.sha512(data)


def sleeping():
    time.sleep(end - time.monotonic())  # blocks


def counting():
    while time.monotonic() < end:
        sum(range(1000))


if os.fork() == 0:
    counting()
    os._exit(0)
# The newest threads head the interpreter's list, so these stand before the one that works.
threads = [threading.Thread(target=work) for work in [hashing] + [sleeping] * 50]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
os.wait()
