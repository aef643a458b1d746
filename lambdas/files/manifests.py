"""Lists of files in S3: a base, and at most one more that holds what has changed since."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, TypeVar

from lambdas.files import rows
from lambdas.files.models import StoredFile
from lambdas.files.rows import Difference, Row
from store_adapter import CorruptSessionError, Records

T = TypeVar("T")

Entries = Mapping[str, StoredFile]

# The base is written anew once this share of it has changed.
_REBASE_AT = 1 / 8
# A row that is parsed takes about 700 bytes of memory.
_MAX_CACHED, _MAX_CACHED_ROWS, _ROW_BYTES = 16, 150_000, 700


class Manifest:
    """It is parsed on first use, since a rewind or a snapshot mostly needs only its name."""

    def __init__(self, object_id: str, sha256: str, content: bytes | Difference) -> None:
        self.pointer = object_id, sha256
        self._content = content

    @property
    def entries(self) -> Difference:
        if isinstance(content := self._content, bytes):
            self._content = content = rows.parsed(rows.inflated(content))
            _cached(self)
        return content

    @property
    def weight(self) -> int:
        """Its memory, in rows."""
        return len(self._content) // (_ROW_BYTES if isinstance(self._content, bytes) else 1)

    def scan(self) -> Iterator[Row]:
        """In order of path."""
        content = self._content
        return rows.inflated(content) if isinstance(content, bytes) else rows.of(content)


class Manifests(NamedTuple):
    layers: tuple[Manifest, ...] = ()

    @classmethod
    def read(cls, records: Records, pointers: Iterable[tuple[str, str]]) -> Self:
        return cls(tuple(_read(records, *pointer) for pointer in pointers))

    @property
    def pointers(self) -> list[tuple[str, str]]:
        return [layer.pointer for layer in self.layers]

    def entries(self, *later: Difference) -> Entries:
        layers = (*(layer.entries for layer in self.layers), *later)
        newest: dict[str, Any] = {}
        for layer in layers:
            newest.update(layer)
        return {path: stored for path, stored in newest.items() if stored}

    def rewritten(self, records: Records, entries: Entries) -> "Manifests":
        """Manifests that list exactly `entries`, at one request or none."""
        base = Manifests(self.layers[:1])
        listed = base.entries()
        changed: Difference = difference(listed, entries)
        if len(changed) > len(listed) * _REBASE_AT:
            base, changed = Manifests(), entries
        if not changed:
            return base
        return Manifests((*base.layers, _write(records, rows.of(changed), changed)))

    def extended(self, records: Records, changes: Difference) -> "Manifests":
        """With `changes`, however many. Unlike `rewritten`, this does not read the base."""
        later = rows.merged([*(it.scan() for it in self.layers[1:]), rows.of(changes)])
        return Manifests((*self.layers[:1], _write(records, later)))


def difference(before: Mapping[str, T], after: Mapping[str, T]) -> dict[str, T | None]:
    changed = {path: stored for path, stored in after.items() if before.get(path) != stored}
    return {**dict.fromkeys(before.keys() - after.keys()), **changed}


# A manifest never changes, so a warm function need not fetch or parse one twice.
_cache: OrderedDict[tuple[str, str], Manifest] = OrderedDict()
_lock = threading.Lock()


def forget() -> None:
    with _lock:
        _cache.clear()


def _cached(manifest: Manifest) -> Manifest:
    with _lock:
        _cache[manifest.pointer] = manifest
        _cache.move_to_end(manifest.pointer)
        weight = sum(each.weight for each in _cache.values())
        while len(_cache) > _MAX_CACHED or (weight > _MAX_CACHED_ROWS and len(_cache) > 2):
            weight -= _cache.popitem(last=False)[1].weight
    return manifest


def _read(records: Records, object_id: str, sha256: str) -> Manifest:
    if known := _cache.get((object_id, sha256)):
        return _cached(known)
    body = records.read_attachment(object_id)
    if hashlib.sha256(body).hexdigest() != sha256:
        raise CorruptSessionError("A stored list of files does not match its checksum")
    return _cached(Manifest(object_id, sha256, body))


def _write(records: Records, found: Iterable[Row], entries: Difference | None = None) -> Manifest:
    """Pass the same rows as `entries`, if they are at hand."""
    body = rows.deflated(found)
    return _cached(
        Manifest(records.attach(body), hashlib.sha256(body).hexdigest(), entries or body)
    )
