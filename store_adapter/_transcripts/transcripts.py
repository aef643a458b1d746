"""A namespace's transcripts behind a blocking interface; the store runs it in threads."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import TypeVar

from .._aws import items
from .._aws.backend import Backend, settled
from .._sessions import heads, sweep
from .._sessions.heads import Fence, Head
from ..errors import CorruptSessionError
from ..keys import Address, random_id
from . import cutting, reading
from .appending import Append, begin_subpaths
from .batches import Batch, Entry, Line, batched, merge, until
from .views import MAX_TEXT_BYTES, Cache, Chunk, Transcript, View

T = TypeVar("T")

# Each of so many takes a request, but only for the chunks that the cache lacks.
_READ_SINGLY = 16


class Transcripts:
    def __init__(self, backend: Backend, views: Cache) -> None:
        self.backend = backend
        self.views = views

    def append(self, transcript: Transcript, batch: Batch, fence: Fence | None = None) -> None:
        """Without a fence, this creates the session if there is none."""
        with self.views.lock(transcript.address):
            view = Append(self.backend, transcript, batch, fence).run(self.views.get(transcript))
            self.views.keep(transcript, view)

    def append_all(
        self, main: Transcript, news: Mapping[str | None, Iterable[Entry]], fence: Fence
    ) -> None:
        """The main transcript is written last, so it never names a subagent that is not."""
        batches = {subpath: batched(entries) for subpath, entries in news.items()}
        if subpaths := [it for it in batches if it is not None]:
            stored = set(self.subpaths(main.address, fence.verify(self.backend)))
            firsts = (
                (it, first)
                for it in subpaths
                if it not in stored and (first := next(batches[it], None))
            )
            for subpath, batch in begin_subpaths(self.backend, fence, firsts):
                self.append(replace(main, subpath=subpath), batch, fence)
        for name in sorted(batches, key=lambda it: it is None):
            for batch in batches[name]:
                self.append(replace(main, subpath=name), batch, fence)

    def lines(
        self,
        main: Transcript,
        head: Head,
        at: Mapping[str | None, int | None] | None,
        max_bytes: int | None,
    ) -> dict[str | None, list[Line]]:
        """`at` gives the transcripts to read, and of how many chunks if not of all."""
        places, room = reading.places(self.backend, head), max_bytes
        wanted: dict[str | None, tuple[reading.Place, int]] = {}
        for subpath, chunks in (dict.fromkeys(places) if at is None else at).items():
            place = places.get(subpath, (random_id(), 0))
            wanted[subpath] = place, place[1] if chunks is None else chunks
            if wanted[subpath][1] > place[1]:
                raise CorruptSessionError("A transcript is shorter than it was")
        found: dict[str | None, list[Line]] = {}

        def keep(subpath: str | None, lines: list[Line]) -> None:
            nonlocal room
            found[subpath] = lines
            room = room and room - sum(len(it.text) for it in lines)

        if len(wanted) > _READ_SINGLY:
            names = {log: subpath for subpath, ((log, _), _) in wanted.items()}
            for log, fetched in reading.subagents_chunks(self.backend, head.generation, names):
                view = View(head.generation, log, chunks=wanted[names[log]][1])
                keep(names[log], reading.lines_in(self.backend, view, fetched, room))
        for subpath in (it for it in wanted if it not in found):
            keep(subpath, self._lines(replace(main, subpath=subpath), head, *wanted[subpath], room))
        return {subpath: found[subpath] for subpath in wanted}

    def _lines(
        self,
        transcript: Transcript,
        head: Head,
        place: reading.Place,
        chunks: int,
        max_bytes: int | None,
    ) -> list[Line]:
        with self.views.lock(transcript.address):
            known = self.views.get(transcript)
            view, missed = reading.catch_up(self.backend, head, transcript.subpath, known, place)
            new: list[Chunk] = []

            def noted(found: Iterable[Chunk]) -> Iterator[Chunk]:
                room = MAX_TEXT_BYTES - view.opened_bytes
                for chunk in found:
                    if (room := room - len(chunk.text)) >= 0:
                        new.append(chunk)
                    yield chunk

            found = noted(reading.unopened(self.backend, view, missed, max_bytes))
            log = reading.lines_of(islice(chain(view.opened, found), chunks), max_bytes)
            view.remember(*new)
            self.views.keep(transcript, view)
        return merge(log)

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
