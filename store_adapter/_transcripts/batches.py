"""What one `append` carries, and which of it is new. No I/O.

A uuid is an idempotency key across a whole transcript. An identical copy is dropped; a changed
copy is stored, and replaces the content at the first position when the log is read.
"""

import base64
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from .._aws.envelope import require_size, to_json
from ..errors import InvalidInputError
from ..keys import random_id

Entry = dict[str, Any]
_LABELLED = {"title": ("custom-title", "customTitle"), "tag": ("tag", "tag")}
LABELS = dict(_LABELLED.values())
"""The type of each entry that labels a session, and its field."""
Digests = dict[str, str]
"""For each uuid's digest, the digest of the latest content stored under it."""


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
            if not isinstance(entry, dict):
                raise InvalidInputError(f"An entry must be an object, not {type(entry).__name__}.")
            lines.append(to_json(entry))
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
                name, content = _digest(uuid.encode(errors="surrogatepass")), _digest(line)
                known = digests.get(name, stored.get(name))
                if known == content:
                    continue
                replaces |= known is not None
                digests[name] = content
            entries.append(entry)
            lines.append(line)
        return Selection(entries, lines, digests, replaces)


def label_entry(label: str, value: str) -> Entry:
    """The entry that sets a session's "title" or "tag", as the SDK writes it."""
    kind, name = _LABELLED[label]
    return {"type": kind, name: value}


def uuid_of(entry: Entry) -> str | None:
    uuid = entry.get("uuid")
    return uuid if isinstance(uuid, str) and uuid else None


def merge(log: Iterable[Entry]) -> list[Entry]:
    """The transcript that a log stands for: each uuid's last content, at its first position."""
    merged = {uuid_of(entry) or position: entry for position, entry in enumerate(log)}
    return list(merged.values())


def until(log: Iterable[Entry], length: int) -> list[Entry]:
    """The log as it was before its transcript grew past `length`, without later changed copies."""
    kept: list[Entry] = []
    seen: set[str | int] = set()
    for position, entry in enumerate(log):
        seen.add(uuid_of(entry) or position)
        if len(seen) > length:
            break
        kept.append(entry)
    return kept


def _digest(*parts: bytes) -> str:
    digest = hashlib.blake2b(digest_size=9)
    for part in parts:
        digest.update(part)
    return base64.b64encode(digest.digest()).decode()
