#!/bin/bash
# Runs servers under load, and a build. It ends with its PID namespace.
set -u
here=$(dirname "$0")
exec > /dev/null
mount -t overlay -o "lowerdir=$PWD/cache/root/usr/lib/debug:/usr/lib/debug" none /usr/lib/debug
rm -f ./*.sock postgres/postmaster.pid .s.PGSQL.*
# again COMMAND...: repeats it, also while its server is still starting.
again() { while :; do "$@"; sleep 0.2; done 2> /dev/null & }
requests() { perl -e '$| = 1; while (1) { print "\n"; select undef, undef, undef, 0.05 }'; }

unshare --map-user=1000 --map-group=1000 /usr/lib/postgresql/*/bin/postgres -F -D postgres -h '' -k "$PWD" 2> postgres.log &
until pg_isready -q -h "$PWD" -U shop; do sleep 0.1; done
pgbench -q -i -h "$PWD" -U shop postgres 2> /dev/null
again pgbench -h "$PWD" -U shop -c 2 -R 200 -T 60 postgres

redis-server --port 0 --unixsocket redis.sock --save '' &
again redis-benchmark -s redis.sock -q -n 1000 -r 10000 -t set,get,hset,zadd

PYTHONHOME=/usr PYTHONDONTWRITEBYTECODE=1 cache/root/usr/bin/python3.11 -m gunicorn --pythonpath "$here" \
    -w 3 -b unix:gunicorn.sock accounts:app 2> gunicorn.log &
/usr/sbin/nginx -p "$PWD" -e nginx.log -c nginx.conf &
again curl -sfk --compressed --unix-socket nginx.sock 'https://site/accounts/[1-20]'

jars=$(printf '/usr/share/java/jackson-%s.jar:' core annotations databind)
requests | cache/root/usr/lib/jvm/java-17-openjdk-*/bin/java -cp "$jars." Invoices base &
requests | conda/nodejs=22/bin/node "$here/../regressions/transpile.js" "$PWD/conda/typescript/node_modules/typescript/lib/typescript.js" &
requests | ./logs-server base &

again sh -c 'cd logs; rm -rf target; cargo build --quiet --release --offline -j 1 --target-dir target'
wait
