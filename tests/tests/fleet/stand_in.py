"""What the stand-ins for servers share: refusals, a script of faults, credentials and TLS.

Their arguments are HOST PORT [AUTHORIZATION]; the last also turns on TLS and tenants.
They print each request's status. The file `script` holds a line for each coming request: `ok`,
`slow`, `lost` (stored, but answered with 502), `hang` (stored, and never answered), or a status
and a message.
"""

import os
import ssl
import sys
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

MIB = 1 << 20
AUTHORIZATION = sys.argv[3] if len(sys.argv) > 3 else None


class Refusal(Exception):
    pass


def need(holds, message, status=400):
    if not holds:
        raise Refusal(status, message)


def next_in_script():
    if not os.path.exists("script"):
        return "ok"
    with open("script", "r+") as script:
        first, *rest = script.readlines() or ["ok"]
        script.truncate(0)
        script.seek(0)
        script.writelines(rest)
    return first.strip()


class StandIn(BaseHTTPRequestHandler):
    """A subclass has `route`, `content_type`, `push(body)` and `explain(status, message)`."""

    def take(self, body):
        need(self.path.endswith(self.route), "not found", 404)
        need(self.headers["Content-Type"] == self.content_type, "unsupported media type", 415)
        given = self.headers["Authorization"]
        need(given == AUTHORIZATION, f"{given} is not allowed", 401)
        need(self.headers["X-Scope-OrgID"] or not AUTHORIZATION, "no org id", 401)
        step = next_in_script()
        if step[0].isdigit():
            status, message = step.split(" ", 1)
            raise Refusal(int(status), message)
        time.sleep(1 if step == "slow" else 0)
        self.push(body)
        if step == "hang":
            print("hanging", flush=True)
            time.sleep(600)
        need(step != "lost", "bad gateway", 502)

    def do_POST(self):
        status, answer = 200, b""
        try:
            self.take(self.rfile.read(int(self.headers["Content-Length"])))
        except Refusal as refusal:
            status, answer = refusal.args[0], self.explain(*refusal.args)
        except Exception as error:
            status, answer = 400, self.explain(400, repr(error))
        print("status", status, answer, flush=True)
        self.send_response(status)
        self.send_header("Content-Type", self.content_type)
        self.send_header("Content-Length", str(len(answer)))
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


def serve(handler):
    os.makedirs("accepted", exist_ok=True)
    server = HTTPServer((sys.argv[1], int(sys.argv[2])), handler)
    if AUTHORIZATION:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain("server.pem", "server.key")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    print("ready", flush=True)
    server.serve_forever()
