"""What this process last saw of each transcript, so that an append needs no read.

A view is only ever a guess: each write is conditional on it still being true.
"""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from .batches import Digests
from .envelope import Sealed
from .keys import Address, Generation

MAX_VIEWS = 256
MAX_REMEMBERED = 200_000


@dataclass(frozen=True)
class Transcript:
    """A session's main transcript or, with a subpath, one of its subagents'."""

    address: Address
    session_id: str
    subpath: str | None = None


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

    @property
    def weight(self) -> int:
        return len(self.digests) + len(self.batches)


class Views:
    """The most recently used views, bounded in number and in the digests that they hold."""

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
