"""Taking transcripts back to an earlier length. A cut is one more chunk: nothing is rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from .._aws import items
from .._aws.backend import Backend, groups
from .._aws.envelope import seal, to_json
from .._aws.items import Action, Item
from .._sessions import heads
from .._sessions.heads import Fence, Head
from ..keys import MAIN_LOG, Generation, chunk_sort_key, random_id
from . import reading
from .appending import fold, payload
from .batches import LABELS, Batch, Line, digests_of, merge, until
from .views import View

_MAX_ACTIONS = 100
# Each may list 64 KiB of digests inline, and a transaction takes 4 MB.
_SUBAGENTS_AT_ONCE = 40
_ENTRIES_AT_ONCE = 100


def cut(
    backend: Backend,
    head: Head,
    lengths: Mapping[str | None, int],
    together: Sequence[Action],
) -> bool:
    """Cut each transcript in `lengths`. False: the session or `together` moved on meanwhile.

    The main transcript and `together` are one transaction, with as many subagents as fit. Any
    others follow it; if they are missed, nothing refers to them any more.
    """
    generation, fence = head.generation, Fence(head.generation)
    view = View(generation, MAIN_LOG, chunks=head.chunks)
    chunk, kept = _chunk(backend, view, lengths[None])
    summary = reduce(fold, groups((it.entry for it in kept), _ENTRIES_AT_ONCE), dict[str, Any]())
    changes = {
        "chunks": view.chunks + 1,
        "mtime": max(backend.now_ms(), head.mtime),
        "summary": seal(backend, generation, to_json(summary), heads.INLINE_LIMIT),
    }
    places = reading.subpath_places(backend, head) if len(lengths) > 1 else {}
    subagents = [
        (length == 0, _subpath_actions(backend, generation, subpath, places.get(subpath), length))
        for subpath, length in lengths.items()
        if subpath is not None
    ]
    room = (_MAX_ACTIONS - 2 - len(together)) // 2
    first, rest = subagents[:room], subagents[room:]
    touch = fence.touch(
        backend,
        changes,
        condition=f"#chunks = :seen AND {heads.NOBODY_HOLDS}",
        add={"subpaths": -sum(removed for removed, _ in first)},
        seen=view.chunks,
    )
    if not backend.transact(touch, chunk, *together, *(it for _, pair in first for it in pair)):
        return False
    for group in groups(rest, _SUBAGENTS_AT_ONCE):
        touch = fence.touch(backend, add={"subpaths": -sum(removed for removed, _ in group)})
        backend.transact(touch, *(it for _, pair in group for it in pair))
    return True


def removal(backend: Backend, generation: Generation, subpath: str, log: str) -> list[Action]:
    """Removes a subpath, and leaves a marker by which its chunks are purged."""
    return [
        items.delete(reading.subpath_key(generation, subpath), "#log = :log", log=log),
        items.put({**generation.marker_key(log), "listed_at": backend.now_ms()}),
    ]


def _subpath_actions(
    backend: Backend, generation: Generation, subpath: str, place: reading.Place | None, length: int
) -> list[Action]:
    log, chunks = place or (random_id(), 0)  # if it is gone, the conditions fail
    if length == 0:
        return removal(backend, generation, subpath, log)
    key, unmoved = reading.subpath_key(generation, subpath), "#log = :log AND #chunks = :seen"
    grow = items.update(key, {"chunks": chunks + 1}, unmoved, log=log, seen=chunks)
    return [grow, _chunk(backend, View(generation, log, chunks=chunks), length)[0]]


def _chunk(backend: Backend, view: View, length: int) -> tuple[Action, list[Line]]:
    """The chunk that cuts, and what is left. A title or a tag is no part of what was said."""
    log = reading.lines_of(reading.unopened(backend, view))
    earlier = until(log, length)
    later = (line.entry for line in log[len(earlier) :])
    labels = list({it["type"]: it for it in later if str(it.get("type")) in LABELS}.values())
    kept = merge([*earlier, *map(Line.of, labels)])
    carried, digests = Batch(labels).select({}), digests_of(kept)
    chunk: Item = {
        **view.generation.key(chunk_sort_key(view.log, view.chunks)),
        **payload(backend, view.generation, replace(carried, digests=digests)),
        "batch": random_id(),
        "keep": length,
        "v": 2,
    }
    return items.put(chunk), kept
