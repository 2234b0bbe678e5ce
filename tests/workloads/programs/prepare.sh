#!/bin/bash
# Makes the inputs of `cargo xtask bench programs` in the current folder.
set -eu
here=$(dirname "$0")

cat /usr/include/*.h /usr/include/linux/*.h > text
for _ in 1 2 3; do cat text text > twice; mv twice text; done
seq 200000 | awk '{ printf "{\"id\": %d, \"tag\": \"t%d\", \"parts\": [%d, 2, 3]}\n", $1, $1 % 97, $1 % 13 }' > rows.json
musl-gcc -O2 -fno-asynchronous-unwind-tables -o musl "$here/../musl.c"
printf '#include <%s>\n' regex map future filesystem random > big.cc
echo 'int main() { return std::regex_match("a", std::regex("a+")) + std::regex_match(L"a", std::wregex(L"a+")); }' >> big.cc

git init -q repository
for round in $(seq 60); do
    head -c 1500000 text | sed "$round~61d" > repository/file
    git -C repository add file
    git -C repository -c user.name=bench -c user.email=bench@example.invalid commit -qm "$round"
done

mkdir site
head -c 400000 text > site/page
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=site -keyout key.pem -out certificate.pem 2> /dev/null
cat > nginx.conf <<END
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off; client_body_temp_path .; keepalive_requests 4;
    server { listen unix:$PWD/nginx.sock ssl; ssl_certificate certificate.pem; ssl_certificate_key key.pem; ssl_session_tickets off; root site; }
}
END

# PostgreSQL refuses to run as root.
unshare --map-user=1000 --map-group=1000 /usr/lib/postgresql/*/bin/initdb --auth reject --no-sync -D postgres > /dev/null
echo "select n % 1000, count(distinct md5(n::text)), sum(n::numeric / 7) from generate_series(1, 30000) n group by 1 order by 2 limit 1;" > query
for _ in $(seq 2000); do cat query; done > queries.sql
