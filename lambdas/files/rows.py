"""A manifest's rows, which can be read, merged and written without holding them all. No I/O."""

import heapq
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import TypeAdapter

from lambdas.files.models import File, Location, StoredFile
from store_adapter import MAX_BYTES, CorruptSessionError, streaming

Difference = Mapping[str, StoredFile | None]
"""None stands for a path that is gone."""
Row = tuple[str, Sequence[Any] | None]
"""A path, with None if it is gone, or a `StoredFile`, or the JSON of one, which is not checked."""

_FILE, _LOCATION = TypeAdapter(File).validator, TypeAdapter(Location).validator


def of(entries: Difference) -> Iterator[Row]:
    return ((path, entries[path]) for path in sorted(entries))


def from_json(values: Iterable[Any]) -> Iterator[Row]:
    with reporting_damage():
        for value in values:
            yield (value[0], None) if isinstance(value[0], str) else (value[0][0], value)


def to_json(rows: Iterable[Row]) -> Iterator[Sequence[Any]]:
    """`[file]` if it is empty, `[file, place]` if not, and `[path]` if it is gone."""
    for path, it in rows:
        is_empty = isinstance(it, StoredFile) and not it.file.size
        yield [path] if it is None else it[:1] if is_empty else it


def parsed(rows: Iterable[Row]) -> Difference:
    entries: dict[str, StoredFile | None] = {}
    with reporting_damage():
        for path, value in rows:
            if value is None or isinstance(value, StoredFile):
                entries[path] = value
            else:
                entries[path] = _stored(*value)
    return entries


def inflated(body: bytes) -> Iterator[Row]:
    def pieces() -> Iterator[bytes]:
        inflater, size = zlib.decompressobj(), 0
        for rest in streaming.sliced(body):
            while piece := inflater.decompress(rest, streaming.PIECE_BYTES):
                if (size := size + len(piece)) > MAX_BYTES:
                    raise ValueError("It is too large")
                yield piece
                rest = inflater.unconsumed_tail

    return from_json(value for value, _ in streaming.items(pieces()))


def deflated(rows: Iterable[Row]) -> bytes:
    deflater, pieces = zlib.compressobj(1), streaming.array(to_json(rows)).pieces
    return b"".join([*filter(None, map(deflater.compress, pieces)), deflater.flush()])


def merged(layers: Sequence[Iterable[Row]]) -> Iterator[Row]:
    """Of layers that are each in order of path. A later one hides the earlier."""
    previous = None
    for row in heapq.merge(*reversed(layers), key=lambda it: it[0]):
        if row[0] != previous:
            yield row
        previous = row[0]


def changed(before: Iterator[Row], after: Iterable[Row]) -> Iterator[Row]:
    """Both are in order, with no path that is gone. A move to another pack is no change."""
    old = next(before, None)
    for new in after:
        while old and old[0] < new[0]:
            yield old[0], None
            old = next(before, None)
        if not (old and old[1] and new[1] and tuple(old[1][0]) == tuple(new[1][0])):
            yield new
        if old and old[0] == new[0]:
            old = next(before, None)
    while old:
        yield old[0], None
        old = next(before, None)


@contextmanager
def reporting_damage() -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, RecursionError, zlib.error) as error:
        raise CorruptSessionError("A stored list of files is malformed") from error


def _stored(file: Any, place: Any = None) -> StoredFile:
    """Many files have the same object and date, and can share those strings."""
    file[5] = sys.intern(file[5])
    if place is None:
        return StoredFile(_FILE.validate_python(file), b"")
    place[0] = sys.intern(place[0])
    return StoredFile(_FILE.validate_python(file), _LOCATION.validate_python(place))
