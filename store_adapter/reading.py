"""Reading a transcript: its length first, then exactly that many chunks."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain

from .backend import Backend
from .batches import Entry, merge
from .envelope import unseal
from .errors import CorruptSessionError
from .heads import Head
from .items import Item, attribute, label, require_format
from .keys import (
    MAIN_LOG,
    RANDOM_ID,
    SUBPATH_PREFIX,
    Generation,
    Key,
    checked,
    chunk_sort_key,
    encode,
    random_id,
)
from .views import View


def subpath_key(generation: Generation, subpath: str) -> Key:
    return generation.key(SUBPATH_PREFIX + encode(subpath))


def subpaths(backend: Backend, head: Head) -> list[str]:
    if not head.subpaths:
        return []
    records = list(backend.query(head.generation.prefix, SUBPATH_PREFIX))
    if len(records) < head.subpaths:
        raise CorruptSessionError(
            f"Session {head.generation.address.session} has {len(records)} of its"
            f" {head.subpaths} subagent transcripts"
        )
    return sorted(unseal(backend, head.generation, require_format(r), "name") for r in records)


def locate(backend: Backend, head: Head, subpath: str | None) -> tuple[str, int]:
    """A transcript's log and its length in chunks. One that does not exist gets a new log."""
    if subpath is None:
        return MAIN_LOG, head.chunks
    record = backend.get(subpath_key(head.generation, subpath)) if head.subpaths else None
    if record is None:
        subpaths(backend, head)  # raises if the record is not absent but lost
        return random_id(), 0
    log = checked(RANDOM_ID, attribute(require_format(record), "log", str), "log id")
    return log, attribute(record, "chunks", int)


def read_chunks(backend: Backend, view: View, start: int, stop: int) -> list[Item]:
    if start >= stop:
        return []
    first, last = chunk_sort_key(view.log, start), chunk_sort_key(view.log, stop - 1)
    chunks = list(backend.query_range(view.generation.prefix, first, last))
    for position, sequence in enumerate(range(start, stop)):
        expected = chunk_sort_key(view.log, sequence)
        if position == len(chunks) or require_format(chunks[position])["sk"] != expected:
            raise CorruptSessionError(f"Chunk {view.generation.prefix} {expected} is missing")
    return chunks[: stop - start]


def entries_of(backend: Backend, generation: Generation, chunks: list[Item]) -> list[Entry]:
    def opened(chunk: Item) -> list[Entry]:
        entries = unseal(backend, generation, chunk, "entries")
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise CorruptSessionError(f"Chunk {label(chunk)} does not hold a list of entries")
        return entries

    with ThreadPoolExecutor(8) as pool:
        downloads = {
            c["sk"]: pool.submit(opened, c) for c in chunks if type(c.get("entries")) is str
        }
        parts = [downloads[c["sk"]].result() if c["sk"] in downloads else opened(c) for c in chunks]
    return merge(chain.from_iterable(parts))


def catch_up(
    backend: Backend, head: Head, subpath: str | None, view: View | None
) -> tuple[View, list[Item]]:
    """Bring `view` level with `head`. Returns it with the chunks that it had missed."""
    log, length = locate(backend, head, subpath)
    if (
        view is None
        or (view.generation, view.log) != (head.generation, log)
        or view.chunks > length
    ):
        view = View(head.generation, log)
    missed = read_chunks(backend, view, view.chunks, length)
    summary = head.summary(backend) if subpath is None else {}
    digests = [unseal(backend, head.generation, c, "digests") for c in missed if "digests" in c]
    view.batches.update([attribute(chunk, "batch", str) for chunk in missed])
    for each in digests:
        view.digests.update(each)
    view.has_head, view.chunks, view.mtime, view.listed_at = (
        True,
        length,
        head.mtime,
        head.listed_at,
    )
    view.summary, view.sealed_summary = summary, head.item.get("summary")
    return view, missed
