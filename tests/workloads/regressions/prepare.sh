#!/bin/bash
# Builds the programs of `cargo xtask bench causes` in the current folder. $CONDA holds the runtimes.
set -eu
here=$(dirname "$0")

# plant FILE LINE CODE: prints FILE with CODE after the one line that starts with LINE.
plant() {
    [ "$(grep -cF -- "$2" "$1")" = 1 ] || { echo "$1 has no single line with $2" >&2; exit 1; }
    awk -v line="$2" -v code="$3" '{ print } index($0, line) { print code }' "$1"
}

jars=$(printf '/usr/share/java/jackson-%s.jar:' core annotations databind)
"$CONDA/openjdk=21/bin/javac" -cp "$jars" -d . "$here/Invoices.java"

typescript=$CONDA/typescript/node_modules/typescript/lib/typescript.js
waste() { echo "{ let w = 1; for (let i = 0; i < $1; i++) w = (w * 31 + i) | 0; globalThis.waste = w; }"; }
mkdir base leaf two
cp "$typescript" base
plant "$typescript" 'function isIdentifierPart(' "$(waste 1500)" > leaf/typescript.js
plant "$typescript" 'function computeLineStarts(' "$(waste 2500)" > half.js
plant half.js 'function bindSourceFile(' "$(waste 1500000)" > two/typescript.js

source=$(realpath "$(go env GOROOT)/src")
build_go() {
    printf '{"Replace": {"%s": "%s"}}' "$(go env GOROOT)/src/$2" "$PWD/$1.go" > overlay.json
    go build -overlay overlay.json -o "format-$1" "$here/format.go"
}
go build -o format-base "$here/format.go"
plant "$source/go/token/position.go" 'func searchInts(' \
    'for i := range a { if a[i] > x { return i - 1 } }' > helper.go
build_go helper go/token/position.go
plant "$source/go/parser/parser.go" 'func (p *parser) parseIdent(' \
    '_ = fmt.Sprintf("%q at %v", p.lit, p.file.Position(p.pos))' > caller.go
build_go caller go/parser/parser.go
cp "$source/go/printer/printer.go" input.go.txt

cp -r "$here/logs" logs
(cd logs; RUSTFLAGS=-Cforce-frame-pointers=yes cargo build --quiet --release --target-dir "$CONDA/../logs")
cp "$CONDA/../logs/release/logs" logs-server

# PostgreSQL refuses to run as root.
postgres="unshare --map-user=1000 --map-group=1000 $CONDA/postgresql=17/bin"
$postgres/initdb --auth reject --no-sync -D postgres > /dev/null
$postgres/postgres --single -c log_checkpoints=off -D postgres postgres < "$here/schema.sql" > /dev/null
