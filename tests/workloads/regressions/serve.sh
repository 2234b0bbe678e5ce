#!/bin/bash
# serve.sh PROGRAM VARIANT: serves a request for each line of input. The variant `base` is unchanged.
set -eu
here=$(dirname "$0") variant=$2
# as TEXT: each line of input becomes TEXT.
as() { sed -u "s/.*/$1/"; }

case $1 in
flask)
    exec "$CONDA/python=3.12/bin/python" "$here/orders.py" "$variant" ;;
redis)
    folder=$(mktemp -d -p .)
    settings=(--hash-max-listpack-entries 128)
    [ "$variant" != listpack ] || settings=(--hash-max-listpack-entries 1024)
    [ "$variant" != sorted ] || settings+=(--zset-max-listpack-entries 1024)
    redis-server --port 0 --unixsocket "$PWD/$folder/socket" --dir "$folder" --save '' "${settings[@]}" &
    until [ -S "$folder/socket" ]; do sleep 0.01; done
    ask="redis-cli -s $folder/socket"
    $ask eval "$(cat "$here/fill.lua")" 0
    as "evalsha $($ask script load "$(cat "$here/request.lua")") 0" | $ask
    $ask shutdown nosave; wait ;;
postgres)
    prologue=
    [ "$variant" != index ] || prologue='begin; drop index orders_customer;'
    [ "$variant" != plans ] || prologue='set plan_cache_mode = force_custom_plan;'
    exec unshare --map-user=1000 --map-group=1000 "$CONDA/postgresql=17/bin/postgres" \
        --single -F -c log_checkpoints=off -D postgres postgres < <(echo "$prologue"; as 'select request();') ;;
jackson)
    jars=$(printf '/usr/share/java/jackson-%s.jar:' core annotations databind)
    exec "$CONDA/openjdk=21/bin/java" -XX:+UseSerialGC -cp "$jars." Invoices "$variant" ;;
typescript)
    exec "$CONDA/nodejs=22/bin/node" "$here/transpile.js" "$PWD/$variant/typescript.js" ;;
gofmt)
    exec "./format-$variant" input.go.txt ;;
logs)
    exec ./logs-server "$variant" ;;
esac
