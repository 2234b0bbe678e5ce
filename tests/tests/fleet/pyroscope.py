"""A strict stand-in for Pyroscope's push endpoint, with its default limits and its statuses.

Usage: pyroscope.py HOST PORT [AUTHORIZATION]; the last also turns on TLS and tenants.
It saves each accepted profile as accepted/N.pb.gz and N.json, and prints each request's status.
The file `script` holds a line for each coming request: `ok`, `slow`, `lost` (stored, but answered
with 502), or a status and a message.
Like the server, it keeps one of the profiles that share a series and a millisecond, and answers 200.
"""

import gzip
import json
import os
import re
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

MIB = 1 << 20
AUTHORIZATION = sys.argv[3] if len(sys.argv) > 3 else None
series_seen = set()
times_seen = set()


class Refusal(Exception):
    pass


def need(holds, message, status=400):
    if not holds:
        raise Refusal(status, message)


def varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return number, at


def fields(data):
    """A protocol buffer message, as lists of values by field number."""
    found, at = {}, 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        need(key & 7 in (0, 2), "unexpected wire type")
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        found.setdefault(key >> 3, []).append(value)
    return found


def check_labels(pairs):
    labels = {pair[1][0].decode(): pair.get(2, [b""])[0].decode() for pair in map(fields, pairs)}
    need(len(labels) == len(pairs), "duplicate label name")
    need(len(labels) <= 30, "too many label names")
    need(labels.get("__name__") and labels.get("service_name"), "no __name__ or service_name")
    for name, value in labels.items():
        need(re.fullmatch("[a-zA-Z_][a-zA-Z0-9_]{0,1023}", name), "invalid label name")
        need(len(value.encode()) <= 2048, "label value too long")
    return labels


def check_profile(raw, labels):
    data = gzip.decompress(raw)
    need(len(data) <= 4 * MIB, "profile exceeds the size limit")
    need(len(data) <= 2 * MIB, "push rate limit exceeded", 429)
    profile = fields(data)
    strings = [text.decode() for text in profile[6]]
    need(strings[0] == "", "string 0 should be empty")
    need(all("-" not in strings[fields(kind)[1][0]] for kind in profile[1]), "sample type contains -")
    need(-600 < time.time() - profile[9][0] / 1e9 < 3600, "outside of ingestion window")
    need(len(profile[2]) <= 16000, "profile exceeds the samples count limit")
    need(all(fields(row).get(1, [0])[0] for row in profile.get(4, []) + profile.get(5, [])), "id is 0")
    # The labels of samples become those of further series.
    for sample in profile[2]:
        series_seen.add((json.dumps(labels, sort_keys=True), tuple(fields(sample).get(3, []))))
    need(len(series_seen) <= 5000, "Maximum active series limit exceeded", 429)
    return profile[9][0] // 1_000_000


def follow_script():
    """Returns whether the answer is to be lost."""
    if os.path.exists("script"):
        with open("script", "r+") as script:
            first, *rest = script.readlines() or ["ok"]
            script.truncate(0)
            script.seek(0)
            script.writelines(rest)
        if first.strip() == "slow":
            time.sleep(1)
        elif first.strip() == "lost":
            return True
        elif first.strip() != "ok":
            status, message = first.strip().split(" ", 1)
            raise Refusal(int(status), message)
    return False


class Handler(BaseHTTPRequestHandler):
    def push(self, body):
        need(self.path.endswith("/push.v1.PusherService/Push"), "not found", 404)
        need(self.headers["Content-Type"] == "application/proto", "unsupported media type", 415)
        given, tenant = self.headers["Authorization"], self.headers["X-Scope-OrgID"]
        need(given == AUTHORIZATION, f"{given} is not allowed", 401)
        need(tenant or not AUTHORIZATION, "no org id", 401)
        is_lost = follow_script()
        for series in map(fields, fields(body)[1]):
            labels = check_labels(series[1])
            for sample in map(fields, series[2]):
                key = tenant, frozenset(labels.items()), check_profile(sample[1][0], labels)
                if key in times_seen:
                    continue
                times_seen.add(key)
                name = f"accepted/{len(os.listdir('accepted')) // 2}"
                with open(f"{name}.pb.gz", "wb") as profile, open(f"{name}.json", "w") as about:
                    profile.write(sample[1][0])
                    json.dump({"labels": labels, "tenant": tenant, "path": self.path}, about)
        need(not is_lost, "bad gateway", 502)

    def do_POST(self):
        status, answer = 200, b""
        try:
            self.push(self.rfile.read(int(self.headers["Content-Length"])))
        except Refusal as refusal:
            status, answer = refusal.args[0], json.dumps({"message": refusal.args[1]}).encode()
        except (UnicodeDecodeError, KeyError, IndexError, OSError) as error:
            status, answer = 400, repr(error).encode()
        print("status", status, flush=True)
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


os.makedirs("accepted")
server = HTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
if AUTHORIZATION:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("server.pem", "server.key")
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
