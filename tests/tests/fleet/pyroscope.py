"""A strict stand-in for Pyroscope's push endpoint, with its default limits and its statuses.

It saves each accepted profile as accepted/N.pb.gz and N.json.
Like the server, it keeps one of the profiles that share a series and a millisecond, and answers 200.
"""

import gzip
import json
import os
import re
import time

from stand_in import MIB, StandIn, need, serve

series_seen = set()
times_seen = set()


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
    return tuple(strings[fields(kind)[1][0]] for kind in profile[1]), profile[9][0] // 1_000_000


class Handler(StandIn):
    route, content_type = "/push.v1.PusherService/Push", "application/proto"

    def explain(self, _, message):
        return json.dumps({"message": message}).encode()

    def push(self, body):
        tenant = self.headers["X-Scope-OrgID"]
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


serve(Handler)
