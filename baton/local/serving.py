"""HTTP servers on loopback, each on a thread of its own."""

import asyncio
import json
import logging
import math
import socket
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

import anyio
import uvicorn
from starlette import requests, responses
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

T = TypeVar("T")

MALFORMED = "The request line or a header is malformed, or too long."

# A caller may hang up at any time, and a script may break off its reply on purpose.
logging.getLogger("uvicorn.error").addFilter(
    lambda record: bool(record.exc_info and not isinstance(record.exc_info[1], ConnectionError))
)


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Mapping[str, str]
    body: bytes
    """Cut off one byte past the server's limit."""


@dataclass(frozen=True)
class Response:
    """A body that is not bytes is streamed. A `ConnectionError` in it drops the connection."""

    status: int
    body: bytes | Iterable[bytes] = b""
    headers: dict[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


def serving(
    respond: Callable[[Request], Response], port: int = 0, limit: int = 2**30
) -> AbstractContextManager[str]:
    """Serve a blocking function. The context yields the server's base URL."""

    async def streamed(pieces: Iterator[bytes]) -> AsyncIterator[bytes]:
        while (piece := await in_thread(lambda: next(pieces, None))) is not None:
            yield piece

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        asked = requests.Request(scope, receive)
        request = Request(
            asked.method, target_of(scope), asked.headers, await body_of(asked, limit)
        )
        given = await in_thread(lambda: respond(request))
        if isinstance(given.body, bytes):
            reply = responses.Response(given.body, given.status, given.headers)
        else:
            body = streamed(iter(given.body))
            reply = responses.StreamingResponse(body, given.status, given.headers)
        await reply(scope, receive, send)

    return hosting(app, port)


async def in_thread(function: Callable[[], T]) -> T:
    """Without anyio's cap on threads, since these block for as long as an invocation takes."""
    unlimited = anyio.CapacityLimiter(math.inf)
    return await anyio.to_thread.run_sync(function, abandon_on_cancel=True, limiter=unlimited)


def target_of(scope: Scope) -> str:
    """The path and query as they were sent, with no escape undone."""
    return b"?".join(filter(None, (scope["raw_path"], scope["query_string"]))).decode("latin-1")


async def body_of(request: requests.Request, limit: int) -> bytes:
    """Reads it all, or the caller would see a reset and not the refusal. Keeps `limit` + 1."""
    body = bytearray()
    async for piece in request.stream():
        body += piece[: limit + 1 - len(body)]
    return bytes(body)


def listening(port: int = 0) -> socket.socket:
    listener = socket.socket(proto=socket.IPPROTO_TCP)  # named, or asyncio leaves Nagle on
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("127.0.0.1", port))
        listener.listen(128)
    except OSError:
        listener.close()
        raise
    return listener


@contextmanager
def hosting(app: ASGIApp, port: int = 0) -> Iterator[str]:
    """Serve an ASGI app. Yields the server's base URL."""

    async def quietly(scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(requests.ClientDisconnect, asyncio.CancelledError):
            await app(scope, receive, send)

    config = uvicorn.Config(
        quietly,
        http=_Protocol,
        ws="none",
        lifespan="off",
        loop="asyncio",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # An idle connection that closes just as it is reused would look like an outage.
        timeout_keep_alive=3600,
    )
    with listening(port) as listener:
        url, server = f"http://127.0.0.1:{listener.getsockname()[1]}", _Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield url
        finally:
            server.stopping.set_result(None)
            thread.join(5)


class _Server(uvicorn.Server):
    """Stops at once, where uvicorn would poll for the signal and then wait for its callers."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stopping = Future[None]()

    async def main_loop(self) -> None:
        await asyncio.wrap_future(self.stopping)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class _Protocol(H11Protocol):
    def send_400_response(self, msg: str) -> None:
        problem = {"title": "Bad Request", "status": 400, "code": "bad_request"}
        self.transport.write(
            b"HTTP/1.1 400 Bad Request\r\nContent-Type: application/problem+json\r\n"
            b"Connection: close\r\n\r\n" + json.dumps({**problem, "detail": MALFORMED}).encode()
        )
        self.transport.close()
