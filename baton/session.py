"""`Session`: everything that can be done with one conversation."""

import io
import time
from collections.abc import Iterator
from typing import Any, BinaryIO, Literal
from urllib.parse import quote

from baton.errors import BatonError
from baton.transport import Progress, Transport
from lambdas.api.schemas import MAX_BODY_BYTES, FileView, Message, SessionDetail, Subagent
from lambdas.turns.files import path_fault
from lambdas.turns.models import Event, Prompt, TurnView
from lambdas.turns.states import Status

_LONG_POLL_SECONDS = 20


def _quietly(_done: int, _total: int) -> None:
    """Report no progress."""


class Session:
    def __init__(self, transport: Transport, session_id: str) -> None:
        self.id = session_id
        self._transport = transport
        self._path = f"/sessions/{_segment(session_id)}"

    def run(self, prompt: Prompt, *, timeout: float | None = None) -> TurnView:
        """Send a prompt, and wait until its turn is final or waiting for a person."""
        return self.wait(self.send(prompt), timeout=timeout)

    def send(self, prompt: Prompt, *, idempotency_key: str | None = None) -> TurnView:
        """Queue a turn, and return at once."""
        return TurnView(**self._call("POST", "/turns", {"prompt": prompt}, key=idempotency_key))

    def turn(self, turn_id: str, *, wait: float = 0) -> TurnView:
        return TurnView(**self._call("GET", f"/turns/{_segment(turn_id)}", wait=wait))

    def turns(self) -> Iterator[TurnView]:
        return (TurnView(**each) for each in self._pages("/turns"))

    def wait(self, turn: TurnView, *, timeout: float | None = None) -> TurnView:
        """Raises `TimeoutError` after `timeout` seconds; the turn itself goes on."""
        give_up = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            seconds = max(0, min(_LONG_POLL_SECONDS, give_up - time.monotonic()))
            turn = self.turn(turn.turn_id, wait=round(seconds, 3))
            if turn.status.at_rest:
                return turn
            if time.monotonic() >= give_up:
                raise TimeoutError(f"Turn {turn.turn_id} is still {turn.status}.")

    def cancel(self, turn: TurnView) -> TurnView:
        return TurnView(**self._call("POST", f"/turns/{turn.turn_id}/cancel"))

    def allow(self, turn: TurnView, *, answers: dict[str, str] | None = None) -> TurnView:
        """Let the pending call run. For a question, `answers` maps its text to the answer."""
        return self._decide(turn, decision="allow", answers=answers)

    def deny(self, turn: TurnView, reason: str | None = None) -> TurnView:
        return self._decide(turn, decision="deny", reason=reason)

    def events(self, after: int = 0, *, follow: bool = True) -> Iterator[Event]:
        """Each event once and in order, across reconnections. With `follow`, it never ends."""
        while True:
            page = self._call("GET", "/events", after=after, wait=_LONG_POLL_SECONDS * follow)
            for event in (Event(**each) for each in page["items"]):
                after = event.id
                yield event
            if not follow and page["cursor"] is None:
                return

    def stream(self, turn: TurnView, *, after: int | None = None) -> Iterator[Event]:
        """One turn's events, until it is final or waiting for a person."""
        for event in self.events(turn.events_after if after is None else after):
            if event.turn_id != turn.turn_id:
                continue
            yield event
            if event.type == "turn" and Status(event.data["status"]).final:
                return
            if pending := event.data.get("pending"):  # perhaps one that was answered long ago
                now = self.turn(turn.turn_id).pending
                if now and now.tool_use_id == pending["tool_use_id"]:
                    return

    def info(self) -> SessionDetail:
        return SessionDetail(**self._call("GET", ""))

    def rename(self, title: str | None) -> SessionDetail:
        return SessionDetail(**self._call("PATCH", "", {"title": title}))

    def tag(self, tag: str | None) -> SessionDetail:
        return SessionDetail(**self._call("PATCH", "", {"tag": tag}))

    def fork(self, title: str | None = None) -> "Session":
        return Session(self._transport, self._call("POST", "/fork", {"title": title})["session_id"])

    def delete(self) -> None:
        self._call("DELETE", "")

    def messages(self, view: Literal["history", "context"] = "history") -> Iterator[Message]:
        return (Message(**each) for each in self._pages("/messages", view=view))

    def subagents(self) -> Iterator[Subagent]:
        return (Subagent(**each) for each in self._pages("/subagents"))

    def subagent_messages(self, agent_id: str) -> Iterator[Message]:
        return (
            Message(**each) for each in self._pages(f"/subagents/{_segment(agent_id)}/messages")
        )

    def transcript(self, agent_id: str | None = None) -> Iterator[dict[str, Any]]:
        return self._pages("/transcript", agent_id=agent_id)

    def files(self) -> Iterator[FileView]:
        return (FileView(**each) for each in self._pages("/files"))

    def put_file(
        self, path: str, content: bytes, *, executable: bool = False, progress: Progress = _quietly
    ) -> FileView:
        def put(body: bytes, upload_id: str | None = None) -> FileView:
            query = {"upload_id": upload_id, "executable": "true" if executable else None}
            return FileView(**self._call("PUT", route, body, **query))

        route = _file_route(path)
        if len(content) > MAX_BODY_BYTES:
            return self._transport.by_upload(
                content, lambda upload_id: put(b"", upload_id), progress
            )
        stored = put(content)
        progress(len(content), len(content))
        return stored

    def get_file(self, path: str) -> bytes:
        content = io.BytesIO()
        self.download_file(path, content)
        return content.getvalue()

    def download_file(self, path: str, target: BinaryIO, *, progress: Progress = _quietly) -> None:
        """`target` must be seekable, so that a broken download can start again."""
        self._transport.download(self._path + _file_route(path), target, progress)

    def delete_file(self, path: str) -> None:
        self._call("DELETE", _file_route(path))

    def _decide(self, turn: TurnView, **decision: Any) -> TurnView:
        if turn.pending is None:
            raise BatonError(f"Turn {turn.turn_id} is {turn.status}, not waiting for an answer.")
        body = {"tool_use_id": turn.pending.tool_use_id, **decision}
        return TurnView(**self._call("POST", f"/turns/{turn.turn_id}/approval", body))

    def _call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        return self._transport.call(method, self._path + path, body, **options)

    def _pages(self, path: str, **query: Any) -> Iterator[Any]:
        return self._transport.pages(self._path + path, **query)


def _segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise BatonError(f"{name!r} is not an id.")
    return quote(name, safe="", errors="surrogateescape")


def _file_route(path: str) -> str:
    if fault := path_fault(path):  # a URL's ".." would be resolved before the API could refuse it
        raise BatonError(fault)
    return f"/files/{quote(path, errors='surrogateescape')}"
