#!/bin/bash
# Makes the host of `cargo xtask bench host` in the current folder. `cache` there outlives it.
set -eu
here=$(dirname "$0") cache=$PWD/cache

jars=$(printf '/usr/share/java/jackson-%s.jar:' core annotations databind)
javac -cp "$jars" -d . "$here/../regressions/Invoices.java"

cp -r "$here/../regressions/logs" logs
(cd logs; CARGO_PROFILE_RELEASE_DEBUG=full cargo build --quiet --release --target-dir "$cache/logs")
cp "$cache/logs/release/logs" logs-server

# PostgreSQL refuses to run as root.
unshare --map-user=1000 --map-group=1000 /usr/lib/postgresql/*/bin/initdb -U shop --auth trust --no-sync -D postgres > /dev/null

openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout key.pem -out certificate.pem 2> /dev/null
cat > nginx.conf <<END
daemon off; user root; worker_processes 2; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; proxy_temp_path .; gzip on;
    server {
        listen unix:$PWD/nginx.sock ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem;
        location / { proxy_pass http://unix:$PWD/gunicorn.sock; }
    }
}
END
