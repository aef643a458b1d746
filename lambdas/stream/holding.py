"""Holding a connection: heartbeats while there is no news, and a clean end before any limit."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping

from starlette.responses import StreamingResponse

from lambdas.runtime.telemetry import logger
from store_adapter import SessionNotFoundError

HEARTBEAT = b": heartbeat\n\n"
HEARTBEAT_SECONDS = 10
# API Gateway cuts a stream at 15 minutes, and Lambda one at 200 MB.
MOST_SECONDS = 840
MOST_BYTES = 64 * 2**20
# A read of the store may be under way, and retrying, when the time is up.
RESERVE_SECONDS = 20

Frames = Iterable[bytes | None]
"""It may block between frames, but gives None at least every few seconds when it has no frame."""


def event_stream(
    frames: Frames,
    deadline: float,
    *,
    unfinished: bytes = b"",
    headers: Mapping[str, str] | None = None,
) -> StreamingResponse:
    """`deadline` is the invocation's. Starlette stops taking frames once the client has left."""
    seconds = min(MOST_SECONDS, deadline - time.time() - RESERVE_SECONDS)
    body = held(frames, seconds, unfinished)
    return StreamingResponse(body, headers=headers, media_type="text/event-stream")


def held(
    frames: Frames,
    seconds: float,
    unfinished: bytes = b"",
    clock: Callable[[], float] = time.monotonic,
) -> Iterator[bytes]:
    """`unfinished` is sent last if a limit or a failure ends the stream before `frames` does."""
    started = spoke = clock()
    sent = 0
    yield HEARTBEAT  # the headers may be held back until there is a body
    try:
        for frame in frames:
            if frame is None and clock() - spoke >= HEARTBEAT_SECONDS:
                frame = HEARTBEAT
            if frame:
                sent, spoke = sent + len(frame), clock()
            yield frame or b""  # even with nothing to send, this is the chance to stop
            if clock() - started >= seconds or sent >= MOST_BYTES:
                break
        else:
            return
    except SessionNotFoundError:
        logger.info("The session is gone")
    except Exception:  # too late for a status: the client asks again, and that request gets one
        logger.exception("Stream failed")
    yield unfinished
