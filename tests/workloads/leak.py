"""As leak.c, in Python with the extension leaky.c. A size of 0 leaks objects of Python's own heap."""

import json
import random
import sys
import threading

import leaky

ENTRIES = 5000
size, between_leaks, _, threads = map(int, sys.argv[1:])
leaked = served = 0
objects = None
ready = threading.Barrier(threads + 1)


def remember_session():
    global leaked, objects
    if size:
        leaky.keep_copy(size)
    else:
        objects = (objects, served + 0.5, served + 1.5)
    leaked += size


def cache_result(cache):
    cache[random.randrange(ENTRIES)] = random.randbytes(600 + random.randrange(400))


def parse_request():
    return json.loads(json.dumps([{"id": row, "text": "x" * 600} for row in range(8)]))


def serve():
    global served
    cache = {}
    for _ in range(15 * ENTRIES):
        cache_result(cache)
    ready.wait()
    while True:
        parse_request()
        cache_result(cache)
        if between_leaks and random.randrange(between_leaks) == 0:
            remember_session()
        served += 1


for _ in range(threads):
    threading.Thread(target=serve, daemon=True).start()
ready.wait()
print("up", flush=True)
for _ in sys.stdin:
    print(leaked, served, 0, 0, 0, flush=True)
