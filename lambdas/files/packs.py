"""Content in S3. Small files are concatenated into packs, so that many cost one request."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

from lambdas.files.models import Location, StoredFile
from store_adapter import CorruptSessionError, Records

PACK_BYTES = 8 * 2**20
# A file of this size has an object to itself, and a pack with this much in use is left alone.
LARGE_BYTES = 2 * 2**20
# Rewriting this much costs less than fetching it by itself in every turn.
TINY_BYTES = 32 * 2**10

TRANSFERS = 16
_BYTES_IN_FLIGHT = 128 * 2**20


class Packer:
    """Uploads content, which stays invisible until a commit names it. Keys are SHA-256 digests."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self.locations: dict[str, Location] = {}
        self.buffered: dict[str, bytes] = {}
        self.buffered_bytes = 0

    def __contains__(self, sha256: str) -> bool:
        return sha256 in self.locations or sha256 in self.buffered

    def add(self, sha256: str, content: bytes) -> None:
        if len(content) >= LARGE_BYTES:
            self._upload({sha256: content})
        elif content and sha256 not in self.buffered:
            if self.buffered_bytes + len(content) > PACK_BYTES:
                self.flush()
            self.buffered[sha256] = content
            self.buffered_bytes += len(content)

    def flush(self) -> None:
        if self.buffered:
            self._upload(self.buffered)
            self.buffered, self.buffered_bytes = {}, 0

    def _upload(self, contents: dict[str, bytes]) -> None:
        body = b"".join(contents.values())
        object_id, offset = self._records.attach(body), 0
        for sha256, content in contents.items():
            self.locations[sha256] = Location(object_id, offset, len(body))
            offset += len(content)


def worth_repacking(stored: Iterable[StoredFile], new_bytes: int = 0) -> list[StoredFile]:
    """The files that should move into the pack that is about to be written.

    Every object that stays is at least half in use. A small one stays only if it holds more than
    all the smaller ones together, so there are few of them, and a byte is seldom rewritten.
    """
    stored = [each for each in stored if each.file.size]
    used: Counter[str] = Counter()
    sizes = {}
    for place, size in {it.source: it.file.size for it in stored}.items():
        if isinstance(place, Location):
            used[place.object_id] += size
            sizes[place.object_id] = place.object_size
    wasteful = {name for name in used if 2 * used[name] < sizes[name]}
    small = sorted(
        (name for name in used.keys() - wasteful if used[name] < LARGE_BYTES), key=used.__getitem__
    )
    smaller, merged = new_bytes + sum(used[name] for name in wasteful), 0
    for position, name in enumerate(small, 1):
        if smaller and used[name] <= max(smaller, TINY_BYTES):
            merged = position
        smaller += used[name]
    moving = wasteful.union(small[:merged])
    return [it for it in stored if isinstance(it.source, bytes) or it.source.object_id in moving]


def read_all(records: Records, stored: Iterable[StoredFile]) -> Iterator[tuple[StoredFile, bytes]]:
    """Each file with its content, in any order, at one request for each object."""
    wanted: dict[str, list[tuple[StoredFile, int]]] = defaultdict(list)
    for each in stored:
        if isinstance(each.source, bytes):
            yield _checked(each, each.source)
        else:
            wanted[each.source.object_id].append((each, each.source.offset))
    spans = {
        object_id: range(min(at for _, at in files), max(at + it.file.size for it, at in files))
        for object_id, files in wanted.items()
    }

    def fetch(object_id: str) -> bytes:
        span = spans[object_id]
        return records.read_attachment(object_id, start=span.start, size=len(span))

    with ThreadPoolExecutor(TRANSFERS) as pool:
        for batch in _batches(spans):
            for object_id, body in zip(batch, pool.map(fetch, batch), strict=True):
                for each, offset in wanted[object_id]:
                    start = offset - spans[object_id].start
                    yield _checked(each, body[start : start + each.file.size])
            body = b""  # or it would be held while the next batch comes


def _batches(spans: dict[str, range]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for object_id, span in spans.items():
        if batch and size + len(span) > _BYTES_IN_FLIGHT:
            yield batch
            batch, size = [], 0
        batch.append(object_id)
        size += len(span)
    yield batch


def _checked(stored: StoredFile, content: bytes) -> tuple[StoredFile, bytes]:
    if hashlib.sha256(content).hexdigest() != stored.file.sha256:
        raise CorruptSessionError("A stored file does not match its checksum")
    return stored, content
