"""What this process last saw of each transcript: an append then needs no read, and a load reads
only the chunks that are new.

A view is only ever a guess: each write is conditional on it still being true, and each load
begins with the head.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from .._aws.envelope import Sealed
from ..keys import Address, Generation, Key
from .batches import Digests

MAX_VIEWS = 256
MAX_REMEMBERED = 200_000
MAX_TEXT_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Transcript:
    """A session's main transcript or, with a subpath, one of its subagents'."""

    address: Address
    session_id: str
    subpath: str | None = None


class Chunk(NamedTuple):
    """With `keep`, the transcript is first cut back to that many entries."""

    key: Key
    text: bytes
    keep: int | None = None


@dataclass
class View:
    generation: Generation
    log: str
    has_head: bool = True
    chunks: int = 0
    digests: Digests = field(default_factory=dict)
    batches: set[str] = field(default_factory=set)
    summary: dict[str, Any] = field(default_factory=dict)
    sealed_summary: Sealed | None = None
    mtime: int = 0
    listed_at: int = 0
    opened: list[Chunk] = field(default_factory=list)
    """The first so many chunks."""
    opened_bytes: int = 0

    def remember(self, *chunks: Chunk) -> None:
        self.opened += chunks
        self.opened_bytes += sum(len(each.text) for each in chunks)

    @property
    def weight(self) -> int:
        return len(self.digests) + len(self.batches)


class Cache:
    """What was last seen of the most recently used transcripts, within fixed bounds.

    Stores on one table may share one, whatever their namespaces and credentials.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._views: OrderedDict[Transcript, View] = OrderedDict()
        self._locks: WeakValueDictionary[Address, threading.RLock] = WeakValueDictionary()

    def lock(self, address: Address) -> "threading.RLock":
        """Writes to one session share its head; side by side they would only conflict."""
        with self._guard:
            return self._locks.setdefault(address, threading.RLock())

    def get(self, transcript: Transcript) -> View | None:
        with self._guard:
            return self._views.get(transcript)

    def keep(self, transcript: Transcript, view: View) -> None:
        with self._guard:
            self._views[transcript] = view
            self._views.move_to_end(transcript)
            weight = sum(each.weight for each in self._views.values())
            while len(self._views) > MAX_VIEWS or (
                weight > MAX_REMEMBERED and len(self._views) > 1
            ):
                weight -= self._views.popitem(last=False)[1].weight
            room = MAX_TEXT_BYTES
            for name, each in reversed(list(self._views.items())):
                if each.opened_bytes > room:  # replaced, not changed: a load may be reading it
                    self._views[name] = replace(each, opened=[], opened_bytes=0)
                else:
                    room -= each.opened_bytes
