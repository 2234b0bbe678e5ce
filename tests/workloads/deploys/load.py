"""Sends requests to nginx for so many seconds. Their rate swings every 40 s, and their mix every 25 s."""

import http.client
import math
import random
import socket
import sys
import time

random.seed(1)
began = due = time.monotonic()
connection = http.client.HTTPConnection("shop")
while (now := due - began) < float(sys.argv[1]):
    page = "orders" if random.random() < 0.5 + 0.1 * math.sin(math.tau * now / 25) else "shelves"
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect("nginx.sock")
    for path in [f"/{page}/{random.randrange(1, 490)}", "/page"]:
        connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
        connection.getresponse().read()
    connection.close()
    due += random.expovariate(70 * (1 + 0.5 * math.sin(math.tau * now / 40)))
    time.sleep(max(due - time.monotonic(), 0))
