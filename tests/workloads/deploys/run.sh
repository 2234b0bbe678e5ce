#!/bin/bash
# run.sh SECONDS: the service records nginx, gunicorn and PostgreSQL through three releases of that
# length. The second renames a function, and the third copies a table in `price_of`.
# Run it as the first process of a PID namespace, whose end ends them all.
set -eu
here=$(dirname "$0") length=$1

mkdir first harmless bad site
cp "$here/store.py" first
sed 's/shelf_lines/shelf_labels/' first/store.py > harmless/store.py
sed 's/= CURRENCIES\[/= copy.deepcopy(CURRENCIES)[/' harmless/store.py > bad/store.py
head -c 20000 /usr/include/stdlib.h > site/page
cat > nginx.conf <<END
daemon off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .; gzip on; gzip_types *;
    server { listen unix:$PWD/nginx.sock; location /page { root site; } location / { proxy_pass http://unix:$PWD/app.sock; } }
}
END

# PostgreSQL refuses to run as root.
bin=$(echo /usr/lib/postgresql/*/bin)
postgres="unshare --map-user=1000 --map-group=1000 $bin"
$postgres/initdb --auth trust --username shop --no-sync -D postgres > /dev/null
$postgres/postgres --single -c log_checkpoints=off -D postgres postgres < "$here/../regressions/schema.sql" > /dev/null
$postgres/postgres -F -D postgres -h '' -k "$PWD" 2> postgres.log &
until "$bin/pg_isready" -q -h "$PWD" -U shop; do sleep 0.1; done
/usr/sbin/nginx -p "$PWD" -e nginx.log -c nginx.conf &
until [ -S nginx.sock ]; do sleep 0.1; done

touch service.toml
profilerd --config service.toml &
service=$!
/usr/bin/python3 "$here/load.py" $((3 * length)) &
for release in first harmless bad; do
    date -u +"$release %FT%TZ"
    timeout "$length" gunicorn --workers 2 --bind "unix:$PWD/app.sock" --pythonpath $release store:app 2>> app.log || true
done
kill $service
wait $service
