"""Appending to a transcript: one transaction that puts a chunk and moves the length past it."""

from collections.abc import Iterable, Iterator
from typing import Any, cast

from .._aws import items
from .._aws.backend import Backend, groups, retrying, settled
from .._aws.envelope import Sealed, seal, to_json
from .._aws.items import Action, Item
from .._sessions import heads
from .._sessions.heads import Fence
from ..errors import CorruptSessionError, StoreUnavailableError
from ..keys import MAIN_LOG, Generation, chunk_sort_key, random_id
from . import reading
from .batches import Batch, Entry, Selection, merge
from .views import Chunk, Transcript, View

# An object is cheaper to write from 4 KB up, but it adds a request to every later load.
INLINE_LIMIT = 64 * 1024
# Moving a head in the newest-first index costs two writes, so an append does it only this often.
RELIST_MS = 60_000
# Every lost race is another writer's success, so a writer waits longer for its turn than for AWS.
CONTENTION_SECONDS = 50
# Each is two actions with up to 132 KiB inline, and a transaction takes 100 actions and 4 MB.
_SUBPATHS_AT_ONCE = 25


class Append:
    """One batch on its way into one transcript."""

    def __init__(
        self, backend: Backend, transcript: Transcript, batch: Batch, fence: Fence | None
    ) -> None:
        self._backend = backend
        self._transcript = transcript
        self._batch = batch
        self._fence = fence
        self._sealed: tuple[tuple[Generation, list[bytes]], Item] | None = None

    def run(self, remembered: View | None) -> View:
        """Store what is new in the batch, starting from a view that may be out of date."""
        view = self._first_guess(remembered)
        current = view is None
        view = view or self._refreshed(None)
        for _ in retrying(seconds=CONTENTION_SECONDS):
            selection = self._batch.select(view.digests)
            if selection.entries and self._batch.id not in view.batches:
                if self._commit(view, selection):
                    return view
            elif current:  # "already stored" is never taken from memory alone
                return view
            view, current = self._refreshed(view), True
        raise StoreUnavailableError(
            f"Too many writers are appending to session {self._transcript.session_id}. Try again."
        )

    def _first_guess(self, remembered: View | None) -> View | None:
        small = sum(map(len, self._batch.lines)) <= INLINE_LIMIT
        if self._fence:
            usable = remembered and remembered.generation == self._fence.generation
            return remembered if usable else None
        if remembered is None and small and self._transcript.subpath is None:
            return self._new_session()
        return remembered

    def _new_session(self) -> View:
        log = MAIN_LOG if self._transcript.subpath is None else random_id()
        return View(Generation(self._transcript.address, random_id()), log, has_head=False)

    def _refreshed(self, view: View | None) -> View:
        def read() -> View:
            if self._fence:
                head: heads.Head | None = self._fence.verify(self._backend)
            else:
                head = heads.read_for_write(self._backend, self._transcript.address)
            if head is None:
                return self._new_session()
            return reading.catch_up(self._backend, head, self._transcript.subpath, view)[0]

        return settled(read)

    def _commit(self, view: View, selection: Selection) -> bool:
        now = self._backend.now_ms()
        changes: Item = {"listed_at": now} if now - view.listed_at > RELIST_MS else {}
        summary = view.summary
        if self._transcript.subpath is None:
            try:
                summary = self._fold(view, selection)
            except CorruptSessionError:
                if self._refreshed(None).generation == view.generation:
                    raise
                return False  # not damaged: deleted since we last looked
            changes |= {
                "chunks": view.chunks + 1,
                "mtime": max(now, view.mtime),
                "summary": self._seal_summary(view, summary),
            }
            actions = self._main_actions(view, changes)
        else:
            actions = self._subpath_actions(view, self._transcript.subpath, changes)
        key = view.generation.key(chunk_sort_key(view.log, view.chunks))
        chunk = {**key, "batch": self._batch.id, **self._payload(view.generation, selection)}
        if not self._backend.transact(*actions, items.put(chunk)):
            return False
        if len(view.opened) == view.chunks:
            view.remember(Chunk(key, selection.text()))
        view.has_head, view.chunks, view.summary = True, view.chunks + 1, summary
        view.sealed_summary = changes.get("summary")
        view.mtime = changes.get("mtime", view.mtime)
        view.listed_at = changes.get("listed_at", view.listed_at)
        view.digests.update(selection.digests)
        view.batches.add(self._batch.id)
        return True

    def _main_actions(self, view: View, changes: Item) -> list[Action]:
        if not view.has_head:
            return self._creation(view, **changes)
        # The summary changes only with the length, so this also serialises read-fold-write.
        fence = self._fence or Fence(view.generation)
        return [fence.touch(self._backend, changes, condition="#chunks = :seen", seen=view.chunks)]

    def _subpath_actions(self, view: View, subpath: str, changes: Item) -> list[Action]:
        key = reading.subpath_key(view.generation, subpath)
        fence = self._fence or Fence(view.generation)
        if view.chunks:
            unmoved = "#log = :log AND #chunks = :seen"
            grow = {"chunks": view.chunks + 1}
            record = items.update(key, grow, unmoved, log=view.log, seen=view.chunks)
            return [fence.touch(self._backend, changes), record]
        record = _new_subpath(self._backend, view.generation, subpath, view.log)
        if not view.has_head:
            return [*self._creation(view, subpaths=1), record]
        return [fence.touch(self._backend, changes, add={"subpaths": 1}), record]

    def _creation(self, view: View, **attributes: Any) -> list[Action]:
        session_id = self._transcript.session_id
        return list(heads.creation(self._backend, view.generation, session_id, **attributes))

    def _fold(self, view: View, selection: Selection) -> dict[str, Any]:
        if not selection.replaces:
            return fold(view.summary, selection.entries)
        # A changed copy rewrites the past, which a running fold cannot undo.
        return fold({}, merge(reading.log_of(self._backend, view) + selection.entries))

    def _seal_summary(self, view: View, summary: dict[str, Any]) -> Sealed:
        if view.sealed_summary is not None and summary == view.summary:
            return view.sealed_summary
        return seal(self._backend, view.generation, to_json(summary), heads.INLINE_LIMIT)

    def _payload(self, generation: Generation, selection: Selection) -> Item:
        """The chunk's envelopes; a retry that stores the same entries uploads nothing again."""
        identity = (generation, selection.lines)
        if self._sealed is None or self._sealed[0] != identity:
            self._sealed = identity, payload(self._backend, generation, selection)
        return self._sealed[1]


def begin_subpaths(
    backend: Backend, fence: Fence, firsts: Iterable[tuple[str, Batch]]
) -> Iterator[tuple[str, Batch]]:
    """Store each new subpath's first batch, many at once. Gives back those that lost a race."""
    generation = fence.generation

    def actions(subpath: str, batch: Batch) -> tuple[Action, Action]:
        log, sealed = random_id(), payload(backend, generation, batch.select({}))
        chunk = {**generation.key(chunk_sort_key(log, 0)), "batch": batch.id, **sealed}
        return _new_subpath(backend, generation, subpath, log), items.put(chunk)

    for group in groups(firsts, _SUBPATHS_AT_ONCE):
        touch = fence.touch(backend, add={"subpaths": len(group)})
        if not backend.transact(touch, *(it for first in group for it in actions(*first))):
            yield from group


def _new_subpath(backend: Backend, generation: Generation, subpath: str, log: str) -> Action:
    key = reading.subpath_key(generation, subpath)
    name = seal(backend, generation, to_json(subpath), heads.INLINE_LIMIT)
    return items.put({**key, "name": name, "log": log, "chunks": 1}, "attribute_not_exists(#pk)")


def payload(backend: Backend, generation: Generation, selection: Selection) -> Item:
    sealed = {"entries": seal(backend, generation, selection.text(), INLINE_LIMIT)}
    if selection.digests:
        sealed["digests"] = seal(backend, generation, to_json(selection.digests), INLINE_LIMIT)
    return sealed


def fold(summary: dict[str, Any], entries: list[Entry]) -> dict[str, Any]:
    # Importing the SDK takes a second, which a process that only reads should not pay.
    from claude_agent_sdk import fold_session_summary

    previous: Any = {"session_id": "", "mtime": 0, "data": summary}
    key: Any = {"project_key": "", "session_id": ""}
    return fold_session_summary(previous, key, cast(Any, entries))["data"]
