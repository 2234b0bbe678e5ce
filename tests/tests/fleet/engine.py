"""Serves chdb, which is today's ClickHouse as a library, through ClickHouse's HTTP interface.

Usage: engine.py HOST PORT. The engine's configuration is engine.xml, if there is one.
"""

import gzip
import os
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

engine = Session("engine?config-file=engine.xml" if os.path.exists("engine.xml") else "engine")
# A server asks a grant of their own for its other system tables. chdb does not.
OPEN_TABLES = {"one", "databases", "tables", "columns", "settings"}


def check_grants(sql):
    for table in set(re.findall(r"FROM system\.(\w+)", sql)) - OPEN_TABLES:
        raise RuntimeError(f"Code: 497. Not enough privileges: SELECT ON system.{table}")


def run(options, body):
    options.pop("wait_end_of_query", None)
    sql = options.pop("query", None)
    engine.query(f"USE {options.pop('database', 'default')}")
    for setting, value in options.items():
        engine.query(f"SET {setting} = {value}")
    if sql:
        with open("rows", "wb") as rows:
            rows.write(gzip.decompress(body))
        engine.query(sql.replace(" FORMAT ", " FROM INFILE 'rows' FORMAT "))
        return b""
    check_grants(body.decode())
    sql, _, form = body.decode().partition(" FORMAT ")
    return engine.query(sql, form or "TabSeparated").bytes()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            status, answer = 200, run(dict(parse_qsl(urlsplit(self.path).query)), body)
        except RuntimeError as error:
            status, answer = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)


server = HTTPServer((sys.argv[1], int(sys.argv[2])), Handler)
print("ready", engine.query("SELECT version()"), flush=True)
server.serve_forever()
