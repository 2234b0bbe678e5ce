#!/bin/bash
# Records a small store with the profilerd in the folder PROGRAMS. Saves it as NAME.sql beside this
# script, and what the profctl of that folder says about it as NAME.answers.
# Needs root, gcc, python3, sqlite3 and libfaketime.
set -eu
name=${1:?usage: record.sh NAME PROGRAMS}
PATH=$(realpath "${2:?usage: record.sh NAME PROGRAMS}"):$PATH
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d /tmp/fixture.XXXX)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$work"' EXIT
cd "$work"
export PROFILERD_STORE=$work/store TZ=UTC NO_PROXY='*'

cat >napper.c <<'C'
#include <stdlib.h>
#include <unistd.h>
static volatile long sum;
static inline void step(int n) { sum += n; }
__attribute__((noinline)) void work(void) { for (int n = 0; n < 4000000; n++) step(n); }
__attribute__((noinline)) void nap(void) { usleep(10000); sum++; }
int main(int count, char **words) {
    for (int turns = atoi(words[1]); turns > 0; turns--) { work(); nap(); }
    return count > 2 && atoi(words[2]) == 1;
}
C
gcc -O2 -g -fno-omit-frame-pointer -static -ffile-prefix-map="$work"=. -o napper napper.c
strip -o stripped napper

# A Pyroscope that takes two requests, and is then unavailable.
python3 - >port <<'P' &
import http.server, itertools
requests = itertools.count()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200 if next(requests) < 2 else 503)
        self.send_header("Content-Length", "0")
        self.end_headers()
    def log_message(*_): pass
server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
P
until [ -s port ]; do sleep 0.1; done

# at TIME ARGUMENTS: becomes profilerd, with a clock that starts at TIME.
at() {
    exec env LD_PRELOAD="$(echo /usr/lib/*/faketime/libfaketimeMT.so.1)" DONT_FAKE_MONOTONIC=1 \
        FAKETIME="@$1" profilerd --label host=fixture --window 500ms "${@:2}"
}
serve() {
    at "$1" --config config.toml -F 199 "${@:2}" &
    sleep 3
    kill -INT $!
    wait $! || true
}

cp napper "served-$$"
"./served-$$" 100000 &
served=$!
printf "comm = ['^served-$$\$']\nstore = '%s'\n" "$PROFILERD_STORE" >config.toml
cp config.toml plain.toml
printf "[retention]\nwindows_for = '1s'\nminutes_for = '1s'\n" >>config.toml
serve '2020-01-01 00:00:10' --off-cpu
serve '2020-01-01 05:00:10'
{ cat plain.toml; printf "[retention]\nwindows_for = '1s'\n"; } >config.toml
serve '2020-01-02 00:00:10' --off-cpu
serve '2020-01-02 00:30:10'
cp plain.toml config.toml
serve '2020-01-02 01:00:10' --off-cpu --push "pyroscope://127.0.0.1:$(cat port)"
kill $served
(at '2020-01-02 02:00:00' --name runs --off-cpu -F 499 --repeat 2 --vary fail=0,1 -- ./napper 8 '{fail}') || true
(at '2020-01-02 03:00:00' --name stripped -F 499 -- ./stripped 8)

{
    for pragma in auto_vacuum application_id user_version; do
        echo "PRAGMA $pragma = $(sqlite3 store/profiles.db "PRAGMA $pragma");"
    done
    sqlite3 store/profiles.db .dump
} >"$here/$name.sql"

# Each answer is a line "# SOURCE KIND NANOSECONDS", and then the folded stacks.
for source in runs runs@fail=1 stripped 2020-01-01T00:00Z..2020-01-02T01:30Z \
    2020-01-01T00:00Z..2020-01-01T01:00Z 2020-01-02T00:00Z..2020-01-02T00:10Z \
    2020-01-02T01:00Z..2020-01-02T01:10Z; do
    for kind in cpu off-cpu wall; do
        if profctl top "$source" --kind $kind --format json >top.json 2>/dev/null; then
            echo "# $source $kind $(python3 -c 'import json; print(round(json.load(open("top.json"))["total"]))')"
            profctl folded "$source" --kind $kind 2>/dev/null
        fi
    done
done >"$here/$name.answers"
