"""A server with prepared replies: for what the real one does only when broken, older or newer."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

NOW = "2030-01-01T00:00:00.000Z"


class Request(NamedTuple):
    route: str
    query: dict
    headers: dict
    body: bytes


class Reply(NamedTuple):
    content: bytes
    status: int = 200
    kind: str = "application/json"
    cut: bool = False
    """The connection drops before the body's end."""


def turn(status, **fields):
    return {"turn_id": "t1", "status": status, "created_at": NOW, "events_after": 0, **fields}


def pending(call_id, name="Bash", kind="approval", **arguments):
    call = {"tool_use_id": call_id, "tool_name": name, "input": arguments}
    return {**call, "kind": kind, "expires_at": NOW}


def event(number, kind="turn", turn_id="t1", **data):
    return {"id": number, "type": kind, "turn_id": turn_id, "created_at": NOW, "data": data}


def page(*items, cursor=None, **more):
    return {"items": items, "cursor": cursor, **more}


def frames(*events, cut=False):
    text = "".join(f"id: {each['id']}\ndata: {json.dumps(each)}\n\n" for each in events)
    return Reply(f": hello\n\n{text}".encode(), kind="text/event-stream", cut=cut)


def problem(status, code):
    return Reply(json.dumps({"code": code, "detail": f"It is {code}."}).encode(), status)


class Peer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = defaultdict(list)

    def on(self, route, *replies):
        """A route is a method and a path's last part: "GET stream". Each reply is used once."""
        self.replies[route] += replies

    def asked(self, route):
        return [each for each in self.requests if each.route == route]

    def bodies(self, route):
        return [json.loads(each.body) for each in self.asked(route)]

    @property
    def routes(self):
        return [each.route for each in self.requests]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        route = f"{self.command} {url.path.rpartition('/')[2]}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(Request(route, dict(parse_qsl(url.query)), self.headers, body))
        waiting = self.server.replies[route]
        reply = waiting.pop(0) if waiting else problem(400, f"unexpected {route}")
        if not isinstance(reply, Reply):
            reply = Reply(json.dumps(reply).encode())
        self.send_response(reply.status)
        self.send_header("Content-Type", reply.kind)
        self.send_header("Content-Length", len(reply.content) + reply.cut)
        self.end_headers()
        self.wfile.write(reply.content)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET  # noqa: N815

    def log_message(self, *_arguments):
        pass


@contextmanager
def serving():
    with Peer() as peer:
        threading.Thread(target=peer.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield peer
        finally:
            peer.shutdown()
