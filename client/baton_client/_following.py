"""Following one turn: on a held connection where that works, and by long polls where not."""

import json
import time
from collections.abc import Callable, Generator
from typing import Any

import httpx

from baton_client._flows import Effect, Feed, Flow, Read
from baton_client._wire import Wire
from baton_client.errors import ApiError, BatonError
from baton_client.models import Event, Status, Turn

LONG_POLL_SECONDS = 20
# After the stream has failed, so long passes before a client tries it again.
_POLL_FOR_SECONDS = 600
# A connection that brings no event, and ends sooner than this, has done no good.
_SHORT_SECONDS = 5
_MOST_FRUITLESS = 2
_UNDER_WAY = (Status.QUEUED, Status.RUNNING)


def at_rest(turn: Turn) -> bool:
    """`finished_at` speaks for a final status that is newer than this package."""
    return turn.status.at_rest or turn.finished_at is not None


class Follower:
    """Gives each of a turn's events once and in order, whichever way it came."""

    def __init__(self, wire: Wire, session_path: str, turn: Turn, after: int) -> None:
        self._wire = wire
        self._session_path = session_path
        self._turn = turn
        self._turn_path = f"{session_path}/turns/{turn.turn_id}"
        self._after = after
        self._newest: Event | None = None
        self._fruitless = 0

    def events(self, serve: Callable[[Turn], Flow[Turn]]) -> Feed[Event]:
        """`serve` answers the call that a turn waits on, if it can, and gives the turn after."""
        rested = self._turn.status.final and self._must_poll
        while True:
            before = self._after
            # Once the turn is at rest, only an empty page proves that no event is left.
            if polled := rested or self._must_poll:
                yield from self._poll(0 if rested else LONG_POLL_SECONDS)
            elif not (yield from self._hold()) and not self._status.final:
                rested = self._turn.status.final
                continue
            if self._status.final:
                return
            moved = self._after != before
            if polled and moved and self._status in _UNDER_WAY and not rested:
                continue
            # The log cannot say that a wait is still on: it may have been answered long ago.
            turn = yield from self._wire.one(Turn, "GET", self._turn_path)
            if at_rest(turn) and (self._has_all_of(turn) or (rested and not moved)):
                if (served := (yield from serve(turn))) is turn:
                    return
                turn = served
            rested = at_rest(turn)
            if moved:
                self._fruitless = 0

    @property
    def _must_poll(self) -> bool:
        return time.monotonic() < self._wire.poll_until

    @property
    def _status(self) -> Status:
        """As far as the newest event tells."""
        if self._newest and self._newest.type == "turn":
            return Status(self._newest.data["status"])
        return Status.RUNNING

    def _has_all_of(self, turn: Turn) -> bool:
        if turn.pending and self._newest:
            shown = self._newest.data.get("pending") or {}
            return bool(shown.get("tool_use_id") == turn.pending.tool_use_id)
        return turn.last_event_id is not None and turn.last_event_id <= self._after

    def _poll(self, seconds: float) -> Feed[Event]:
        while True:
            path = f"{self._session_path}/events"
            page = yield from self._wire.page(path, after=self._after, wait=seconds)
            yield from self._fresh(page["items"])
            if self._status.final or page["cursor"] is None:
                return

    def _hold(self) -> Generator[Effect | Event, Any, bool]:
        """One connection. False if the stream is of no use, and long polls must take over."""
        if self._fruitless >= _MOST_FRUITLESS:
            return self._give_up()
        headers = {"Accept": "text/event-stream", "Last-Event-ID": str(self._after)}
        started, before, frames = time.monotonic(), self._after, Frames()
        try:
            path = f"{self._turn_path}/stream"
            response = yield from self._wire.send("GET", path, {}, headers, hold=True)
            if not response.headers.get("Content-Type", "").startswith("text/event-stream"):
                return self._give_up()
            self._wire.streaming = True
            # Reading to the end, which follows the final event, frees the connection for reuse.
            while (piece := (yield Read())) is not None:
                yield from self._fresh([json.loads(data) for data in frames.feed(piece)])
        except ApiError as error:
            if error.status == 401 or error.code in ("session_not_found", "turn_not_found"):
                raise
            return self._give_up()
        except (BatonError, ValueError, httpx.ReadTimeout):  # a timeout: heartbeats are held up
            return self._give_up()
        except httpx.RequestError:
            self._fruitless += self._after == before
        else:
            self._fruitless += time.monotonic() - started < _SHORT_SECONDS
        return True

    def _give_up(self) -> bool:
        self._wire.streaming, self._fruitless = False, 0
        self._wire.poll_until = time.monotonic() + _POLL_FOR_SECONDS
        return False

    def _fresh(self, items: list[Any]) -> Feed[Event]:
        for item in items:
            event = self._wire.parsed(Event, item)
            if event.id <= self._after or self._status.final:
                continue
            self._after = event.id
            if event.turn_id == self._turn.turn_id:
                self._newest = event
                yield event


class Frames:
    """Finds the data of server-sent events in bytes that may be cut anywhere."""

    def __init__(self) -> None:
        self._line = bytearray()
        self._data: list[bytes] = []

    def feed(self, piece: bytes) -> list[bytes]:
        *ended, rest = piece.split(b"\n")
        found = []
        for part in ended:
            line = bytes(self._line + part).removesuffix(b"\r")
            self._line.clear()
            if line.startswith(b"data:"):
                self._data.append(line.removeprefix(b"data:").removeprefix(b" "))
            elif not line and self._data:
                found.append(b"\n".join(self._data))
                self._data.clear()
        self._line += rest
        return found
