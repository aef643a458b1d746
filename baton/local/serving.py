"""A small threaded HTTP server on loopback."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Message
    body: bytes
    """Cut off one byte past the server's limit."""


@dataclass(frozen=True)
class Response:
    """A body that is not bytes is streamed, a piece at a time."""

    status: int
    body: bytes | Iterable[bytes] = b""
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    block_on_close = False

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # callers may hang up at any time
            super().handle_error(request, client_address)


@contextmanager
def serving(
    respond: Callable[[Request], Response], port: int = 0, limit: int = 2**30
) -> Iterator[str]:
    """Yields the server's base URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True
        error_content_type = "application/problem+json"
        error_message_format = (
            '{"title": "%(explain)s", "status": %(code)d, "code": "bad_request",'
            ' "detail": "The request line or a header is malformed, or too long."}'
        )

        def answer(self) -> None:
            body = bytearray()
            for piece in self.pieces():
                body += piece[: limit + 1 - len(body)]
            response = respond(Request(self.command, self.path, self.headers, bytes(body)))
            self.send_response(response.status)
            for name, value in response.headers.items():
                self.send_header(name, value)
            if isinstance(response.body, bytes):
                self.send_header("Content-Length", str(len(response.body)))
            else:
                self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.writelines(
                    [response.body] if isinstance(response.body, bytes) else response.body
                )

        def pieces(self) -> Iterator[bytes]:
            if self.headers.get("Transfer-Encoding") == "chunked":
                while size := int(self.rfile.readline().partition(b";")[0], 16):
                    yield self.rfile.read(size + 2)[:-2]
                self.rfile.readline()
            for left in range(int(self.headers.get("Content-Length", 0)), 0, -(2**20)):
                yield self.rfile.read(min(left, 2**20))

        def log_message(self, format: str, *args: object) -> None:
            """The functions keep the log."""

        def __getattr__(self, name: str) -> Callable[[], None]:
            if not name.startswith("do_"):
                raise AttributeError(name)
            return self.answer

    with _Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
