"""What one `append` carries, and which of it is new. No I/O.

A uuid is an idempotency key across a whole transcript. An identical copy is dropped; a changed
copy is stored, and replaces the content at the first position when the log is read.
"""

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

from .._aws.envelope import require_size, to_json
from ..errors import InvalidInputError
from ..keys import random_id
from ..streaming import Written

Entry = dict[str, Any]
_LABELLED = {"title": ("custom-title", "customTitle"), "tag": ("tag", "tag")}
LABELS = dict(_LABELLED.values())
"""The type of each entry that labels a session, and its field."""
Digests = dict[str, str]
"""For each uuid's digest, the digest of the latest content stored under it."""
# An append holds several copies of its text, so a long transcript is written in batches.
BATCH_BYTES = 4 * 2**20


class Line(NamedTuple):
    """An entry as its JSON, which takes a fraction of the memory."""

    uuid: str | None
    text: bytes

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls(uuid_of(entry), _line(entry))

    @property
    def entry(self) -> Entry:
        entry: Entry = json.loads(self.text)
        return entry

    @property
    def written(self) -> Written:
        return Written([self.text])


Logged = TypeVar("Logged", Entry, Line)


@dataclass(frozen=True)
class Selection:
    """The part of a batch that the transcript does not hold yet."""

    entries: list[Entry]
    lines: list[bytes]
    digests: Digests
    replaces: bool

    def text(self) -> bytes:
        return b"[" + b",".join(self.lines) + b"]"


@dataclass
class Batch:
    """The id goes into the chunk, so a writer whose reply was lost can find its own write."""

    entries: list[Entry]
    id: str = field(default_factory=random_id)

    @cached_property
    def lines(self) -> list[bytes]:
        lines, size = [], 1
        for entry in self.entries:
            lines.append(_line(entry))
            size += len(lines[-1]) + 1
            require_size(size)
        return lines

    def extend(self, later: "Batch") -> None:
        """Only before the first try: after it, the id stands for what was sent."""
        self.lines.extend(later.lines)
        self.entries.extend(later.entries)

    @cached_property
    def fingerprint(self) -> str:
        return _digest(*self.lines)

    def select(self, stored: Mapping[str, str]) -> Selection:
        entries, lines, replaces = [], [], False
        digests: Digests = {}
        for entry, line in zip(self.entries, self.lines, strict=True):
            if uuid := uuid_of(entry):
                name, content = _digest_pair(uuid, line)
                known = digests.get(name, stored.get(name))
                if known == content:
                    continue
                replaces |= known is not None
                digests[name] = content
            entries.append(entry)
            lines.append(line)
        return Selection(entries, lines, digests, replaces)


def batched(entries: Iterable[Entry]) -> Iterator[Batch]:
    batch, size = Batch([]), 0
    for entry in entries:
        line = _line(entry)
        if batch.entries and size + len(line) > BATCH_BYTES:
            yield batch
            batch, size = Batch([]), 0
        batch.lines.append(line)
        batch.entries.append(entry)
        size += len(line)
    if batch.entries:
        yield batch


def digests_of(lines: Iterable[Line]) -> Digests:
    return dict(_digest_pair(uuid, text) for uuid, text in lines if uuid)


def label_entry(label: str, value: str) -> Entry:
    """The entry that sets a session's "title" or "tag", as the SDK writes it."""
    kind, name = _LABELLED[label]
    return {"type": kind, name: value}


def uuid_of(entry: Entry | Line) -> str | None:
    uuid = entry.uuid if isinstance(entry, Line) else entry.get("uuid")
    return uuid if isinstance(uuid, str) and uuid else None


def merge(log: Iterable[Logged]) -> list[Logged]:
    """The transcript that a log stands for: each uuid's last content, at its first position."""
    merged = {uuid_of(entry) or position: entry for position, entry in enumerate(log)}
    return list(merged.values())


def until(log: Iterable[Logged], length: int) -> list[Logged]:
    """The log as it was before its transcript grew past `length`, without later changed copies."""
    kept: list[Logged] = []
    seen: set[str | int] = set()
    for position, entry in enumerate(log):
        seen.add(uuid_of(entry) or position)
        if len(seen) > length:
            break
        kept.append(entry)
    return kept


def _line(entry: object) -> bytes:
    if not isinstance(entry, dict):
        raise InvalidInputError(f"An entry must be an object, not {type(entry).__name__}.")
    return to_json(entry)


def _digest_pair(uuid: str, line: bytes) -> tuple[str, str]:
    return _digest(uuid.encode(errors="surrogatepass")), _digest(line)


def _digest(*parts: bytes) -> str:
    digest = hashlib.blake2b(digest_size=9)
    for part in parts:
        digest.update(part)
    return base64.b64encode(digest.digest()).decode()
