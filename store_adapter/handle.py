"""One session, for code that is not async."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from typing import Self

from ._aws.backend import settled
from ._sessions import heads, leases, moving
from ._sessions.heads import Fence, Head
from ._sessions.listing import SessionInfo
from ._transcripts import cutting, reading
from ._transcripts.batches import Batch, Entry, Line, merge
from ._transcripts.transcripts import Transcripts
from ._transcripts.views import Transcript, View
from .errors import RecordConflictError, SessionBusyError, SessionStoreError
from .keys import random_id
from .records import Change, Records


class SessionHandle:
    """One life of a session. Once it is deleted, every call fails, even if the id is used again.

    Attributes:
        session_id: The session's id.
        records: Records of your own.
        held: Whether someone held the lease when the session was found.
    """

    def __init__(
        self, transcripts: Transcripts, session_id: str, fence: Fence, *, held: bool = False
    ) -> None:
        self._transcripts = transcripts
        self._backend = transcripts.backend
        self._main = Transcript(fence.generation.address, session_id)
        self._fence = fence
        self.session_id = session_id
        self.records = Records(self._backend, fence)
        self.held = held

    def info(self) -> SessionInfo:
        return SessionInfo.of(self._backend, self._head())

    def holder(self) -> str | None:
        """The token of the lease that is in force now."""
        return self._head().holder(self._backend.clock())

    def load(self, subpath: str | None = None, *, length: int | None = None) -> list[Entry]:
        """With `length`, the transcript as it was when it had that many entries."""
        transcript = replace(self._main, subpath=subpath)
        return self._transcripts.load(transcript, self._head(), length) or []

    def lengths(self) -> dict[str | None, int]:
        """How many writes each transcript has had. The main one is under None."""
        places = settled(lambda: reading.places(self._backend, self._head()))
        return {subpath: chunks for subpath, (_, chunks) in places.items()}

    def lines(
        self, at: Mapping[str | None, int | None] | None = None, *, max_bytes: int | None = None
    ) -> dict[str | None, list[Line]]:
        """Every transcript, or those in `at`, each as it was when `lengths()` gave that for it.

        Raises `TooLargeError` as soon as they hold more than `max_bytes` together.
        """
        return settled(lambda: self._transcripts.lines(self._main, self._head(), at, max_bytes))

    def load_at(self, length: int, subpath: str | None = None) -> list[Entry]:
        """The transcript as it was when `lengths()` gave `length` for it."""

        def read() -> list[Entry]:
            log, _ = reading.locate(self._backend, self._head(), subpath)
            return merge(
                reading.log_of(self._backend, View(self._fence.generation, log, chunks=length))
            )

        return settled(read)

    def version(self, subpath: str | None = None) -> object:
        """A value that is equal for as long as the transcript is."""
        place = settled(lambda: reading.locate(self._backend, self._head(), subpath))
        return self._fence.generation, place

    def subpaths(self) -> list[str]:
        return self._transcripts.subpaths(self._main.address, self._head())

    def subpaths_version(self) -> object:
        """A value that changes with the number of subpaths, and with the main transcript."""
        head = self._head()
        return head.generation, head.subpaths, head.chunks

    def append(self, entries: list[Entry], subpath: str | None = None) -> None:
        self._transcripts.append(replace(self._main, subpath=subpath), Batch(entries), self._fence)

    def append_all(self, entries: Mapping[str | None, Iterable[Entry]]) -> None:
        """Append to each transcript, in bounded memory and so in any number of writes."""
        self._transcripts.append_all(self._main, entries, self._fence)

    def rewind(self, lengths: Mapping[str | None, int], *changes: Change) -> None:
        """Cut transcripts back to their first so many entries, and commit `changes` with the cut.

        `lengths` has the main transcript under None. A subpath that is cut to 0 is removed. The
        session keeps its title and tag.
        """
        revision, head = random_id(), self._head()
        if token := head.holder(self._backend.clock()):
            message = f"Session {self.session_id} is in use. Try again shortly."
            raise SessionBusyError(message, token=token, until=head.lease_until / 1000)
        actions = self.records.actions(changes, revision)
        if not cutting.cut(self._backend, head, lengths, actions):
            self.records.verify()
            if not self.records.landed(changes, revision):
                raise RecordConflictError("The session changed since it was read. Try again.")

    @contextmanager
    def leased(self, seconds: float) -> Iterator[Self]:
        """A handle that holds the lease for the block, or `SessionBusyError`."""
        head, _ = leases.acquire(
            self._backend, self._main.address, self.session_id, token=random_id(), seconds=seconds
        )
        try:
            fence = replace(Fence.of_holder(head), generation=self._fence.generation)
            yield type(self)(self._transcripts, self.session_id, fence)
        finally:
            with suppress(SessionStoreError):
                leases.revoke(self._backend, Fence.of_holder(head))

    def revoke(self, token: str) -> None:
        """End the lease of a holder known to be dead, unless someone else has taken it since."""
        leases.revoke(self._backend, Fence(self._fence.generation, token))

    @contextmanager
    def rewriting(self) -> Iterator[Self]:
        """An empty session to fill, which replaces this one when the block ends well.

        All that this one stored is then purged, and its handles fail. If anyone writes to it
        meanwhile, it stays as it is, and this raises `RecordConflictError`.
        """
        with moving.rewriting(self._backend, self._fence, self.session_id) as fence:
            yield type(self)(self._transcripts, self.session_id, fence)

    def pin(self, pinned: bool = True) -> None:
        """A pinned session does not expire. Once it is unpinned, its TTL starts afresh."""
        if pinned != ("pinned" in self._head().item):
            never = heads.NEVER if pinned else None
            changes = {"pinned": never, "expires_at": never or heads.expiry(self._backend)}
            if self._backend.write(self._fence.touch(self._backend, changes)) is None:
                self._head()

    def delete(self, keep_for: timedelta | None = None) -> None:
        """The session is gone at once. The janitor removes its data now, or after `keep_for`."""
        if keep_for:
            moving.set_aside(self._backend, self._fence, keep_for.total_seconds())
        else:
            heads.remove(self._backend, self._fence.generation)

    def undelete(self) -> Self:
        """For a session that `store.blocking.deleted` found."""
        fence = moving.bring_back(self._backend, self._fence)
        return type(self)(self._transcripts, self.session_id, fence)

    def _head(self) -> Head:
        return self._fence.verify(self._backend)
