"""A namespace's transcripts behind a blocking interface; the store runs it in threads."""

from collections.abc import Callable
from typing import TypeVar

from .._aws import items
from .._aws.backend import Backend, settled
from .._sessions import heads, sweep
from .._sessions.heads import Fence, Head
from ..keys import Address
from . import cutting, reading
from .appending import Append
from .batches import Batch, Entry, merge, until
from .views import Cache, Transcript

T = TypeVar("T")


class Transcripts:
    def __init__(self, backend: Backend, views: Cache) -> None:
        self.backend = backend
        self.views = views

    def append(self, transcript: Transcript, batch: Batch, fence: Fence | None = None) -> None:
        """Without a fence, this creates the session if there is none."""
        with self.views.lock(transcript.address):
            view = Append(self.backend, transcript, batch, fence).run(self.views.get(transcript))
            self.views.keep(transcript, view)

    def load(
        self, transcript: Transcript, head: Head | None = None, length: int | None = None
    ) -> list[Entry] | None:
        """Pass `head` if it was just read, to save a request."""

        def read(head: Head) -> list[Entry]:
            with self.views.lock(transcript.address):
                known = self.views.get(transcript)
                view, missed = reading.catch_up(self.backend, head, transcript.subpath, known)
                log = reading.log_of(self.backend, view, missed)
                self.views.keep(transcript, view)
            return merge(log if length is None else until(log, length))

        return self._from_head(transcript.address, head, read) or None

    def subpaths(self, address: Address, head: Head | None = None) -> list[str]:
        return self._from_head(address, head, lambda it: reading.subpaths(self.backend, it)) or []

    def delete(self, transcript: Transcript, fence: Fence | None = None) -> None:
        address = transcript.address
        if fence:
            head: Head | None = fence.verify(self.backend)
        elif transcript.subpath is None:
            head = None  # not read: a head too damaged to parse must still be deletable
            self.backend.write(items.delete(address.head_key))
        else:
            head = heads.read(self.backend, address)
        if head and transcript.subpath is None:
            heads.remove(self.backend, head.generation)
        elif head and transcript.subpath is not None:
            self._delete_subpath(head, transcript.subpath, fence or Fence(head.generation))
        sweep.purge_remains(self.backend, address)

    def _delete_subpath(self, head: Head, subpath: str, fence: Fence) -> None:
        log, length = settled(lambda: reading.locate(self.backend, head, subpath))
        deleted = length and self.backend.transact(
            fence.touch(self.backend, add={"subpaths": -1}),
            *cutting.removal(self.backend, head.generation, subpath, log),
        )
        if not deleted and fence.lease:
            fence.verify(self.backend)

    def _from_head(
        self, address: Address, known: Head | None, read: Callable[[Head], T]
    ) -> T | None:
        given = [known] if known else []

        def attempt() -> T | None:
            head = given.pop() if given else heads.read(self.backend, address)
            return None if head is None else read(head)

        return settled(attempt)
