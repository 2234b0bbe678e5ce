"""A strict stand-in for a receiver of OTLP profiles, on OpenTelemetry's own classes.

Those accept any index, so it checks the rules that profiles.proto states, and then what Pyroscope's
receiver demands with its default limits. Like Pyroscope, it keeps one of the profiles that share a
series and a millisecond. It saves each request's new samples as accepted/N.json.
In its script, `200 N MESSAGE` is a partial success with N rejected profiles.
"""

import gzip
import json
import os
import re
import time

from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import StringValue
from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2 as service
from stand_in import MIB, StandIn, need, serve

FRAME_TYPES = "native kernel go rust cpython jvm v8js ruby php perl jit".split()
NUMBERS = ["process.pid", "process.user.id", "thread.id"]
LISTS = ["container.image.tags", "container.image.repo_digests"]


def check_known_fields(message):
    need(len(UnknownFieldSet(message)) == 0, f"unknown field in {message.DESCRIPTOR.name}")
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                check_known_fields(inner)


def as_attributes(pairs):
    found = {}
    for key, value in pairs:
        kind = "int_value" if key in NUMBERS else "array_value" if key in LISTS else "string_value"
        need(key and key not in found, f"attribute {key!r} is empty or comes twice")
        need(value.WhichOneof("value") == kind, f"{key} must be {kind}")
        value = getattr(value, kind)
        found[key] = [it.string_value for it in value.values] if key in LISTS else value
        need(len(str(found[key]).encode()) <= 2048, "label value too long")
    return found


class Tables:
    def __init__(self, dictionary):
        names = "mapping location function link string attribute stack".split()
        self.all = {name: list(getattr(dictionary, f"{name}_table")) for name in names}
        self.used = {name: {0} for name in names}
        self.locations = {}
        for name, table in self.all.items():
            entries = [it if name == "string" else it.SerializeToString() for it in table]
            zero = {"string": "", "link": b"\n\x10" + bytes(16) + b"\x12\x08" + bytes(8)}.get(name, b"")
            need(entries[:1] == [zero], f"entry 0 of the {name} table is not its zero value")
            need(len(set(entries)) == len(entries), f"duplicates in the {name} table")

    def at(self, name, index):
        need(0 <= index < len(self.all[name]), f"index {index} is outside the {name} table")
        self.used[name].add(index)
        return self.all[name][index]

    def attributes(self, indices):
        entries = [self.at("attribute", index) for index in indices]
        return as_attributes((self.at("string", it.key_strindex), it.value) for it in entries)

    def value_type(self, it):
        return f"{self.at('string', it.type_strindex)}:{self.at('string', it.unit_strindex)}"

    def line(self, line):
        function = self.at("function", line.function_index)
        name, file = (self.at("string", it) for it in (function.name_strindex, function.filename_strindex))
        need(name, "a function has no name")
        return f"{name} {file}:{function.start_line}:{line.line}"

    def location(self, index):
        if index not in self.locations:
            location = self.at("location", index)
            mapping = self.at("mapping", location.mapping_index)
            need(mapping.memory_start <= location.address <= mapping.memory_limit, "address outside its mapping")
            need(location.lines, "a location has no lines")
            frame_type = self.attributes(location.attribute_indices).get("profile.frame.type")
            need(frame_type in FRAME_TYPES or not location.mapping_index, f"frame type {frame_type}")
            self.locations[index] = {
                "lines": [self.line(line) for line in location.lines],
                "type": frame_type,
                "address": location.address,
                "binary": self.at("string", mapping.filename_strindex),
                "build_id": self.attributes(mapping.attribute_indices).get("process.executable.build_id.gnu"),
            }
        return self.locations[index]


def pyroscope_type(profile, tables):
    """Its profile type in Pyroscope."""
    need(profile.HasField("sample_type") and profile.HasField("period_type"), "a type is missing")
    own, period = tables.value_type(profile.sample_type), tables.value_type(profile.period_type)
    whole = f"{own}:{period if profile.period else ':'}"
    known = {"samples:count:cpu:nanoseconds": f"process_cpu:{period}:{period}", "off_cpu:nanoseconds::": f"off_cpu:{whole}"}
    name = known.get(whole, f"{whole.split(':')[2]}:{whole}")
    need(re.fullmatch(r"\w+:\w+:\w+:\w*:\w*", name), f"invalid profile type {name}")
    return name


def read_samples(profile, resource, tables):
    kind = pyroscope_type(profile, tables)
    need(len(profile.profile_id) == 16 and any(profile.profile_id), "invalid profile ID")
    need(-600 < time.time() - profile.time_unix_nano / 1e9 < 3600, "outside of ingestion window")
    need(0 < len(profile.samples) <= 16000, "profile is empty, or exceeds the samples count limit")
    need(len({bool(it.values) for it in profile.samples}) == 1, "samples of several shapes")
    identities = {(it.stack_index, frozenset(it.attribute_indices), it.link_index) for it in profile.samples}
    need(len(identities) == len(profile.samples), "samples of one identity are not combined")
    for sample in profile.samples:
        times = list(sample.timestamps_unix_nano)
        need(len(sample.values) == (0 if times else 1), "sample values length mismatch")
        need(all(time < profile.time_unix_nano + profile.duration_nano for time in times), "a time after its profile")
        attributes, link = tables.attributes(sample.attribute_indices), tables.at("link", sample.link_index)
        need((len(link.trace_id), len(link.span_id)) == (16, 8), "invalid link")
        # It adds __name__, __delta__, __otel__ and service_name.
        need("service_name" not in resource, "duplicate label name")
        need(len(resource | attributes) + 4 <= 30, "too many label names")
        stack = [tables.location(it) for it in tables.at("stack", sample.stack_index).location_indices]
        need(stack, "an empty stack")
        yield {
            "type": kind,
            "value": sum(sample.values) or len(times),
            "period": profile.period,
            "times": times,
            "resource": resource,
            "attributes": attributes,
            "link": f"{link.trace_id.hex()}-{link.span_id.hex()}" if sample.link_index else None,
            "leaf": stack[0]["lines"][0].split(" ")[0],
            "stack": stack if len(profile.samples) < 100 else None,
        }


class Handler(StandIn):
    route, content_type = "/v1development/profiles", "application/x-protobuf"

    def explain(self, status, message):
        if status != 200:
            # google.rpc.Status has its message in field 2.
            return b"\x12" + StringValue(value=message).SerializeToString()[1:]
        count, message = message.split(" ", 1)
        partial = {"rejected_profiles": int(count), "error_message": message}
        return service.ExportProfilesServiceResponse(partial_success=partial).SerializeToString()

    def push(self, body):
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        need(len(body) <= 2 * MIB, "more than a burst", 413)
        request = service.ExportProfilesServiceRequest.FromString(body)
        check_known_fields(request)
        need(request.resource_profiles, "missing resource profiles")
        tables, new, samples = Tables(request.dictionary), {}, []
        for entry in request.resource_profiles:
            resource = as_attributes((it.key, it.value) for it in entry.resource.attributes)
            need(resource.get("service.name"), "no service.name")
            for profile in (it for scope in entry.scope_profiles for it in scope.profiles):
                own = list(read_samples(profile, resource, tables))
                key = json.dumps([resource, own[0]["type"], profile.time_unix_nano // 1_000_000])
                first = seen.get(key) or new.get(key)
                need(first in (None, profile.profile_id.hex()), "another profile has its series and time")
                if not first:
                    need(profile.profile_id.hex() not in [*seen.values(), *new.values()], "an ID comes twice")
                    new[key] = profile.profile_id.hex()
                    samples += own
        for name, table in tables.all.items():
            need(len(tables.used[name]) == len(table), f"orphans in the {name} table")
        seen.update(new)
        about = {"tenant": self.headers["X-Scope-OrgID"], "path": self.path}
        with open("draft.json", "w") as draft:
            draft.write(json.dumps({"profiles": new, "samples": samples} | about))
        os.rename("draft.json", f"accepted/{len(os.listdir('accepted'))}.json")


# What it accepted outlives it, as with a real server.
seen = {}
for name in os.listdir("accepted") if os.path.exists("accepted") else []:
    with open(f"accepted/{name}") as earlier:
        seen.update(json.load(earlier)["profiles"])
serve(Handler)
