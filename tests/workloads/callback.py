"""For MILLISECONDS, `outer` calls C, which calls `inner`. A generator and a coroutine lead there."""

import asyncio
import ctypes
import sys
import time


@ctypes.CFUNCTYPE(ctypes.c_long)
def inner():
    return sum([at % 7 for at in range(20000)])


def outer(library, end):
    while time.monotonic() < end:
        yield library.middle(inner)


async def task():
    for _ in outer(ctypes.CDLL("./libcallback.so"), time.monotonic() + int(sys.argv[1]) / 1000):
        await asyncio.sleep(0)


asyncio.run(task())
