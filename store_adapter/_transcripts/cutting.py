"""Taking transcripts back to an earlier length. A cut is one more chunk: nothing is rewritten."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .._aws import items
from .._aws.backend import Backend
from .._aws.envelope import seal, to_json
from .._aws.items import Action, Item
from .._sessions import heads
from .._sessions.heads import Fence, Head
from ..keys import Generation, chunk_sort_key, random_id
from . import reading
from .appending import fold, payload
from .batches import LABELS, Batch, Entry, merge, until
from .views import View

_MAX_ACTIONS = 100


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
    view, entries = _read(backend, head, None)
    chunk, kept = _chunk(backend, view, entries, lengths[None])
    changes = {
        "chunks": view.chunks + 1,
        "mtime": max(backend.now_ms(), view.mtime),
        "summary": seal(backend, generation, to_json(fold({}, kept)), heads.INLINE_LIMIT),
    }
    subagents = [
        (length == 0, _subpath_actions(backend, head, subpath, length))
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
    for removed, pair in rest:
        backend.transact(fence.touch(backend, add={"subpaths": -int(removed)}), *pair)
    return True


def removal(backend: Backend, generation: Generation, subpath: str, log: str) -> list[Action]:
    """Removes a subpath, and leaves a marker by which its chunks are purged."""
    return [
        items.delete(reading.subpath_key(generation, subpath), "#log = :log", log=log),
        items.put({**generation.marker_key(log), "listed_at": backend.now_ms()}),
    ]


def _subpath_actions(backend: Backend, head: Head, subpath: str, length: int) -> list[Action]:
    if length == 0:
        return removal(backend, head.generation, subpath, reading.locate(backend, head, subpath)[0])
    view, entries = _read(backend, head, subpath)
    key, unmoved = reading.subpath_key(head.generation, subpath), "#log = :log AND #chunks = :seen"
    grow = items.update(key, {"chunks": view.chunks + 1}, unmoved, log=view.log, seen=view.chunks)
    return [grow, _chunk(backend, view, entries, length)[0]]


def _read(backend: Backend, head: Head, subpath: str | None) -> tuple[View, list[Entry]]:
    view, chunks = reading.catch_up(backend, head, subpath, None)
    return view, reading.log_of(backend, view, chunks)


def _chunk(
    backend: Backend, view: View, log: list[Entry], length: int
) -> tuple[Action, list[Entry]]:
    """The chunk that cuts, and what is left. A title or a tag is no part of what was said."""
    earlier = until(log, length)
    labels = {e["type"]: e for e in log[len(earlier) :] if str(e.get("type")) in LABELS}
    kept = merge([*earlier, *labels.values()])
    carried = Batch(list(labels.values())).select({})
    digests = {name: it for entry in kept for name, it in Batch([entry]).select({}).digests.items()}
    chunk: Item = {
        **view.generation.key(chunk_sort_key(view.log, view.chunks)),
        **payload(backend, view.generation, replace(carried, digests=digests)),
        "batch": random_id(),
        "keep": length,
        "v": 2,
    }
    return items.put(chunk), kept
