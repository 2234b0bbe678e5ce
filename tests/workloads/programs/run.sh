#!/bin/bash
# run.sh PROGRAM WRAPPER...: runs the wrapper with a busy program's command after its own arguments.
# A server's load runs beside the wrapper, so that it is not measured.
set -eu
program=$1
shift
exec > /dev/null
# load COMMAND...: repeats it until this script ends.
load() {
    while :; do "$@" || sleep 0.05; done 2> /dev/null &
    trap 'kill $!' EXIT
}
numpy='import numpy as n
a = n.random.rand(700, 700)
while True: n.linalg.solve(a @ a, a); n.fft.fft(a); n.sort(n.exp(a))'
queries='with recursive n(i) as (select 1 union all select i + 1 from n where i < 1e9)
select count(distinct hex(i * 7919 % 1000003)) from n'

case $program in
nginx)
    rm -f nginx.sock
    load curl -sfk --no-sessionid --unix-socket nginx.sock 'https://site/page?[1-200]'
    "$@" /usr/sbin/nginx -p "$PWD" -e stderr -c nginx.conf ;;
redis)
    load redis-benchmark -s redis.sock -q -P 8 -t set,get,hset,zadd
    "$@" redis-server --port 0 --unixsocket redis.sock --save '' ;;
postgres)
    "$@" unshare --map-user=1000 --map-group=1000 /usr/lib/postgresql/*/bin/postgres --single -F -D postgres postgres < queries.sql ;;
ffmpeg) "$@" ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=1280x720 -vf scale=960:540 -c:v libx264 -threads 1 -f null - ;;
numpy) OPENBLAS_NUM_THREADS=1 "$@" /usr/bin/python3 -c "$numpy" ;;
openssl) "$@" openssl speed -seconds 1 -bytes 16384 sha256 sha512 rsa2048 ecdsap256 ;;
gmp) "$@" gawk -M 'BEGIN { for (n = 3; ; n++) length(n ^ 300000 "") }' ;;
xz) "$@" xz -T1 -c text ;;
zstd) "$@" zstd -19 -T1 -c text ;;
bzip2) "$@" bzip2 -c text text text ;;
git) "$@" git -C repository --no-pager log -p --patience --word-diff ;;
clang) "$@" clang++ -O2 -fintegrated-cc1 -S -o /dev/null big.cc ;;
sqlite) "$@" sqlite3 :memory: "$queries" ;;
jq) "$@" jq -s 'range(100) as $_ | group_by(.tag) | map(map(.parts | add) | max)' rows.json ;;
perl) "$@" perl -e 'open F, "text"; @lines = <F>; while (1) { $words{$_}++ for map /\w+/g, @lines }' ;;
lua) "$@" lua5.4 -e 'while true do local t = {} for i = 1, 1e5 do t[i] = ("%d"):format(i * 7919 % 1e5) end table.sort(t) end' ;;
imagemagick) MAGICK_THREAD_LIMIT=1 "$@" /usr/bin/convert -size 3000x3000 plasma: -blur 0x8 -rotate 17 png:- ;;
musl) "$@" ./musl 600000 ;;
esac
