#!/bin/sh
# Records this folder's files with the programs of the first release (commit aea3823).
# Beside each NAME.pb.gz, NAME.folded holds the stacks that the same release read from it.
#
#     sudo ./make.sh FOLDER-WITH-PROFILERD-AND-PROFCTL
set -eu
if [ -z "${ISOLATED-}" ]; then
    # The labels `host` and `cgroup` would otherwise describe this machine.
    ISOLATED=1 exec unshare --uts --cgroup "$0" "$@"
fi
hostname example
PATH=$(realpath "$1"):$PATH
out=$(realpath "$(dirname "$0")")
work=$(mktemp -d /tmp/fixture.XXXX)
trap 'rm -r "$work"' EXIT
cd "$work"

cat > stripped.c <<'END'
static volatile long sink;
static __attribute__((noinline)) void hidden(void) { for (long i = 0; i < 30000000; i++) sink += i; }
void exported(void) { hidden(); sink++; }
END
cat > app.c <<'END'
#include <unistd.h>
void exported(void);
volatile long sink;
static inline __attribute__((always_inline)) void spin(void) { for (long i = 0; i < 30000000; i++) sink += i; }
void deep(int depth) { if (depth) deep(depth - 1); else spin(); }
int main(void) { spin(); exported(); deep(1100); usleep(50000); }
END
gcc -shared -fPIC -s stripped.c -o libstripped.so
gcc -g app.c -L. -lstripped -Wl,-rpath,"$work" -o app

profilerd -o cpu.pb.gz -- ./app
profilerd --off-cpu --repeat 2 -o waits.pb.gz -- ./app
profctl export waits.pb.gz --kind wall -o wall.pb.gz
printf 'main;parse 5\nmain;read_[k] 2\n' | profctl export - -o imported.pb.gz
for name in cpu waits wall imported; do
    profctl folded $name.pb.gz > $name.folded
done
profctl folded waits.pb.gz --kind off-cpu > waits.off-cpu.folded
cp ./*.pb.gz ./*.folded "$out"
