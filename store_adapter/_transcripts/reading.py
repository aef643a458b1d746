"""Reading a transcript: its length first, then exactly that many chunks."""

from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, groupby

from .. import streaming
from .._aws.backend import Backend, groups
from .._aws.envelope import MAX_BYTES, parse, unseal, unseal_text
from .._aws.items import Item, attribute, label, require_format
from .._sessions.heads import Head
from ..errors import CorruptSessionError, TooLargeError
from ..keys import (
    MAIN_LOG,
    RANDOM_ID,
    SUBPATH_PREFIX,
    Generation,
    Key,
    checked,
    chunk_sort_key,
    encode,
    log_prefix,
    random_id,
)
from .batches import Digests, Entry, Line, merge, until, uuid_of
from .views import Chunk, View

Place = tuple[str, int]
"""A transcript's log, and its length in chunks."""

_DOWNLOADS = 8


def subpath_key(generation: Generation, subpath: str) -> Key:
    return generation.key(SUBPATH_PREFIX + encode(subpath))


def subpaths(backend: Backend, head: Head) -> list[str]:
    return sorted(subpath_places(backend, head))


def places(backend: Backend, head: Head) -> dict[str | None, Place]:
    """Of every transcript. The main one is first, under None."""
    return dict([(None, (MAIN_LOG, head.chunks)), *sorted(subpath_places(backend, head).items())])


def subpath_places(backend: Backend, head: Head) -> dict[str, Place]:
    if not head.subpaths:
        return {}
    records = list(backend.query(head.generation.prefix, SUBPATH_PREFIX))
    if len(records) < head.subpaths:
        raise CorruptSessionError(
            f"Session {head.generation.address.session} has {len(records)} of its"
            f" {head.subpaths} subagent transcripts"
        )
    return {
        unseal(backend, head.generation, require_format(each), "name"): _place(each)
        for each in records
    }


def locate(backend: Backend, head: Head, subpath: str | None) -> Place:
    """A transcript that does not exist gets a new log."""
    if subpath is None:
        return MAIN_LOG, head.chunks
    record = backend.get(subpath_key(head.generation, subpath)) if head.subpaths else None
    if record is None:
        subpaths(backend, head)  # raises if the record is not absent but lost
        return random_id(), 0
    return _place(record)


def _place(record: Item) -> Place:
    log = checked(RANDOM_ID, attribute(require_format(record), "log", str), "log id")
    return log, attribute(record, "chunks", int)


def read_chunks(backend: Backend, view: View, start: int, stop: int) -> list[Item]:
    if start >= stop:
        return []
    first, last = chunk_sort_key(view.log, start), chunk_sort_key(view.log, stop - 1)
    return _whole(view, list(backend.query_range(view.generation.prefix, first, last)), start, stop)


def subagents_chunks(
    backend: Backend, generation: Generation, logs: Container[str]
) -> Iterator[tuple[str, list[Item]]]:
    """Those of `logs` that have any chunks, by one query. A subagent's log is named in hex."""
    found = backend.query_range(generation.prefix, log_prefix("0"), log_prefix("g"))
    by_log = groupby(found, lambda item: str(item["sk"]).split("/")[1])
    return ((log, list(chunks)) for log, chunks in by_log if log in logs)


def lines_in(backend: Backend, view: View, chunks: list[Item], max_bytes: int | None) -> list[Line]:
    fetched = _whole(view, chunks, 0, view.chunks)
    return merge(lines_of(unopened(backend, view, fetched, max_bytes), max_bytes))


def _whole(view: View, chunks: list[Item], start: int, stop: int) -> list[Item]:
    for position, sequence in enumerate(range(start, stop)):
        expected = chunk_sort_key(view.log, sequence)
        if position == len(chunks) or require_format(chunks[position])["sk"] != expected:
            raise CorruptSessionError(f"Chunk {view.generation.prefix} {expected} is missing")
    return chunks[: stop - start]


def log_of(backend: Backend, view: View, fetched: Sequence[Item] = ()) -> list[Entry]:
    """All that was appended and not cut. `fetched` are the last chunks, if they were just read."""
    new = list(unopened(backend, view, fetched))
    log: list[Entry] = []
    for chunk in (*view.opened, *new):
        entries = parse(chunk.text, chunk.key, "entries")
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise _no_entries(chunk)
        if chunk.keep is not None:
            log = until(log, chunk.keep)
        log += entries
    view.remember(*new)
    return log


def lines_of(chunks: Iterable[Chunk], max_bytes: int | None = None) -> list[Line]:
    """Like `log_of`, but it parses one entry at a time, and stops once it holds `max_bytes`."""
    log: list[Line] = []
    size = 0
    for chunk in chunks:
        if chunk.keep is not None:
            log = until(log, chunk.keep)
            size = sum(len(each.text) for each in log)
        size += len(chunk.text)
        if max_bytes is not None and size > max_bytes:
            raise TooLargeError("The transcripts hold more than `max_bytes`.")
        try:
            for entry, text in streaming.items(streaming.sliced(chunk.text)):
                if not isinstance(entry, dict):
                    raise _no_entries(chunk)
                log.append(Line(uuid_of(entry), text.encode()))
        except (ValueError, RecursionError) as error:
            raise _no_entries(chunk) from error
    return log


def unopened(
    backend: Backend, view: View, fetched: Sequence[Item] = (), max_bytes: int | None = None
) -> Iterator[Chunk]:
    """The chunks that `view` lacks, a few at a time. Each ends one byte past `max_bytes`."""
    limit = MAX_BYTES if max_bytes is None else min(max(max_bytes, 0) + 1, MAX_BYTES)

    def opened(item: Item) -> Chunk:
        keep = attribute(item, "keep", int) if "keep" in item else None
        text = unseal_text(backend, view.generation, item, "entries", limit)
        return Chunk({"pk": item["pk"], "sk": item["sk"]}, text, keep)

    lacking = [*read_chunks(backend, view, len(view.opened), view.chunks - len(fetched)), *fetched]
    in_s3 = [it for it in lacking if type(it.get("entries")) is str]
    with ThreadPoolExecutor(_DOWNLOADS) as pool:
        downloads = chain.from_iterable(pool.map(opened, it) for it in groups(in_s3, _DOWNLOADS))
        for item in lacking:
            yield next(downloads) if type(item.get("entries")) is str else opened(item)


def _no_entries(chunk: Chunk) -> CorruptSessionError:
    return CorruptSessionError(f"Chunk {label(chunk.key)} does not hold a list of entries")


def catch_up(
    backend: Backend, head: Head, subpath: str | None, view: View | None, place: Place | None = None
) -> tuple[View, list[Item]]:
    """Bring `view` up to date with `head`. Returns it with the chunks that it had missed."""
    log, length = place or locate(backend, head, subpath)
    if (
        view is None
        or (view.generation, view.log) != (head.generation, log)
        or view.chunks > length
    ):
        view = View(head.generation, log)
    missed = read_chunks(backend, view, view.chunks, length)
    summary = head.summary(backend) if subpath is None else {}
    digests: list[Digests] = [
        unseal(backend, head.generation, c, "digests") if "digests" in c else {} for c in missed
    ]
    view.batches.update([attribute(chunk, "batch", str) for chunk in missed])
    for chunk, each in zip(missed, digests, strict=True):
        if "keep" in chunk:  # a cut lists all that is left
            view.digests.clear()
        view.digests.update(each)
    view.has_head, view.chunks, view.mtime, view.listed_at = (
        True,
        length,
        head.mtime,
        head.listed_at,
    )
    view.summary, view.sealed_summary = summary, head.item.get("summary")
    return view, missed
