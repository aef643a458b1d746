"""The `SessionStore` of a lease holder: an outage delays history but never leaves a gap in it.

The SDK drops a batch after three failed tries and goes on with the next. History is a chain of
parent ids, so that one gap would hide everything before it.
"""

from __future__ import annotations

import math
import threading
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol, cast

from anyio.to_thread import run_sync

from .._sessions.heads import Fence, Head
from ..errors import (
    InvalidInputError,
    LeaseLostError,
    SessionStoreError,
    UnsavedTranscriptError,
)
from .batches import LABELS, Batch, Entry
from .transcripts import Transcripts
from .views import Transcript

if TYPE_CHECKING:
    from claude_agent_sdk import (
        SessionKey,
        SessionListSubkeysKey,
        SessionStore,
        SessionStoreEntry,
        SessionStoreListEntry,
        SessionSummaryEntry,
    )

    class PlainStore(SessionStore, Protocol):
        """The store that takes no lease."""

        project_key: str | None
        transcripts: Transcripts

        def transcript(self, key: SessionKey) -> Transcript: ...


# A write in the background gives up this soon: its batch is safe in the queue.
_BACKGROUND_RETRY_SECONDS = 0.25
# How long a batch is buffered, unless someone flushes. A message is written almost at once, since
# a crash would lose it. The CLI's bookkeeping can wait for the next message.
_MESSAGE_SECONDS, _BOOKKEEPING_SECONDS = 0.03, 1
# About what still compresses into an inline chunk.
_JOINED_BYTES = 192 * 1024


class LeasedStore:
    def __init__(
        self, store: PlainStore, main: Transcript, head: Head, history: list[Entry]
    ) -> None:
        self._store = store
        self._main = main
        self._fence = Fence.of_holder(head)
        backend = store.transcripts.backend
        background = replace(backend, retry_for=min(backend.retry_for, _BACKGROUND_RETRY_SECONDS))
        self._background = Transcripts(background, store.transcripts.views)
        self._queue: deque[tuple[Transcript, Batch]] = deque()
        self._tried: Batch | None = None
        self._sending = threading.Lock()
        self._timing = threading.Lock()
        self._timer: threading.Timer | None = None
        self._failure: SessionStoreError | None = None
        # What was read on opening answers the SDK's first reads, until something is written.
        self._opened: tuple[Head, list[Entry]] | None = (head, history)
        self._labels = _labels(history)
        self.has_messages = _has_messages(history)

    async def append(
        self, key: SessionKey, entries: list[SessionStoreEntry], *, can_wait: bool = False
    ) -> None:
        """Queue the entries and return. There is no await here for a timeout to interrupt.

        Messages that `can_wait` are buffered for as long as bookkeeping is.
        """
        transcript = self._own(key)
        kept = [each for each in cast("list[Entry]", entries) if not self._restates_label(each)]
        if not kept:
            return
        batch = Batch(list(kept))
        _size(batch)  # fixes its text now, while the caller cannot have changed the entries
        self._queue.append((transcript, batch))
        self._opened = None
        self.has_messages |= transcript.subpath is None and _has_messages(kept)
        is_urgent = _has_messages(kept) and not can_wait
        self._send_within(_MESSAGE_SECONDS if is_urgent else _BOOKKEEPING_SECONDS)

    async def flush(self) -> None:
        """Store everything that is queued, or raise."""
        if self._queue:
            await run_sync(self._send, self._store.transcripts)
        if isinstance(self._failure, LeaseLostError):
            raise self._failure
        if self._failure:
            count = sum(len(batch.entries) for _, batch in list(self._queue))
            raise UnsavedTranscriptError(
                f"The last {count} entries of session {self._main.session_id} were not stored; the"
                f" history before them is intact, so the turn can be run again. {self._failure}"
            ) from self._failure

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        if self._opened and self._store.transcript(key) == self._main:
            return cast("list[SessionStoreEntry]", list(self._opened[1])) or None
        await self.flush()
        return await self._store.load(key)

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        address = self._main.address
        if self._opened and key["session_id"] == self._main.session_id:
            return await run_sync(self._store.transcripts.subpaths, address, self._opened[0])
        await self.flush()
        return await self._store.list_subkeys(key)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        return await self._store.list_sessions(project_key)

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        return await self._store.list_session_summaries(project_key)

    async def delete(self, key: SessionKey) -> None:
        transcript = self._own(key)
        await self.flush()
        self._opened = None
        await run_sync(self._store.transcripts.delete, transcript, self._fence)

    def _send_within(self, seconds: float) -> None:
        with self._timing:
            if self._timer and self._timer.interval <= seconds:
                return
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(seconds, self._send, [self._background])
            self._timer.start()

    def _send(self, transcripts: Transcripts) -> None:
        """Runs in a thread, and is the only code that takes from the queue."""
        with self._sending:
            with self._timing:
                if self._timer:
                    self._timer.cancel()
                self._timer = None
            while self._queue and not isinstance(self._failure, LeaseLostError | InvalidInputError):
                try:
                    transcripts.append(*self._next(), self._fence)
                except SessionStoreError as error:
                    self._failure = error
                    return
                self._failure = None
                self._queue.popleft()

    def _next(self) -> tuple[Transcript, Batch]:
        """The first batch, joined by those behind it that fit in the same chunk."""
        transcript, batch = self._queue[0]
        size = _size(batch)
        while batch is not self._tried and len(self._queue) > 1 and self._queue[1][0] == transcript:
            later = self._queue[1][1]
            if (size := size + _size(later)) > _JOINED_BYTES:
                break
            batch.extend(later)
            del self._queue[1]
        self._tried = batch
        return transcript, batch

    def _own(self, key: SessionKey) -> Transcript:
        transcript = self._store.transcript(key)
        if transcript.address != self._main.address:
            raise InvalidInputError(
                f"This store writes to session {self._main.session_id} only. Use the plain store"
                f" for session {transcript.session_id}."
            )
        return transcript

    def _restates_label(self, entry: Entry) -> bool:
        """The CLI repeats the title and tag that it loaded, which would undo a later rename."""
        return (
            isinstance(entry, dict)
            and "uuid" not in entry
            and any(self._labels.get(kind) == value for kind, value in _labels([entry]).items())
        )


def _size(batch: Batch) -> float:
    """A batch that cannot be stored joins no other, and fails when its turn comes."""
    try:
        return sum(map(len, batch.lines))
    except InvalidInputError:
        return math.inf


def _labels(entries: list[Entry]) -> dict[str, Any]:
    return {
        kind: entry[field]
        for entry in entries
        for kind, field in LABELS.items()
        if entry.get("type") == kind and field in entry
    }


def _has_messages(entries: list[Entry]) -> bool:
    return any(isinstance(e, dict) and e.get("type") in ("user", "assistant") for e in entries)
