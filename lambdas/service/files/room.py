"""How much JSON one request takes on. Lambda's memory and CPU grow together, and so does this.

`python -m benchmarks.limits` runs each route at its limit.
"""

import gc
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from lambdas.files import manifests
from lambdas.service.files import kept
from lambdas.service.problems import ProblemError
from store_adapter import MAX_BYTES, TooLargeError

_API_MIB = 1024
# For a function's code, and its lists of files.
_OWN_MIB = 160
# A value takes up to 100 bytes once it is parsed, however short its text.
_MAX_VALUES = 4_000_000
_VALUE = re.compile(rb'(?:"(?:[^"\\]++|\\.?)*+"?|[^",\[{]++)*+(?:[,\[{]|\Z)', re.DOTALL)


def free() -> None:
    """Before a request that may need all the memory, drop what earlier ones have kept."""
    kept.forget()
    manifests.forget()


@contextmanager
def holding_json() -> Iterator[None]:
    """JSON has no cycles, and searching a parsed session for them would take a fifth of the time.

    Only full collections wait. The garbage that the block's own requests make is still freed.
    """
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 2**30)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)


class Room(NamedTuple):
    """`api_mib` is the limit with the api's default memory."""

    request: str
    api_mib: int

    @property
    def size(self) -> int:
        return self.size_with(_memory_mib())

    def size_with(self, memory_mib: int) -> int:
        return min(_scaled(self.api_mib * 2**20, memory_mib), MAX_BYTES)

    def require_parsable(self, text: bytes) -> None:
        if len(text) > self.size:
            raise self._refusal()
        most = _scaled(_MAX_VALUES, _memory_mib())
        # The quick count includes the punctuation inside strings.
        if sum(map(text.count, b",[{")) > most and any(islice(_VALUE.finditer(text), most, None)):
            raise self._refusal(f"{most:,} JSON values")

    @contextmanager
    def enforced(self) -> Iterator[int]:
        """Gives the size, for whatever raises `TooLargeError` past it."""
        free()
        try:
            yield self.size
        except TooLargeError:
            raise self._refusal() from None

    def _refusal(self, limit: str = "") -> ProblemError:
        limit = limit or f"{self.size // 2**20} MiB of JSON"
        detail = f"{self.request} can take {limit} at most here, and this session has more."
        remedy = " The limit grows with the function's memory." * (self.size < MAX_BYTES)
        return ProblemError(413, "session_too_large", f"{detail} Nothing was changed.{remedy}")


BACKUP = Room("A backup", 256)
HISTORY = Room("A rewind, an edit or a fork", 192)
RESTORE = Room("A restore", 144)
REDACTION = Room("A redaction", 80)
INHERITED = Room("An inherited history", 160)
IMPORT = Room("An import", 64)
"""Stored, it takes up to twice as much, and its backup can then still be restored."""


def _memory_mib() -> int:
    return int(os.environ.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", _API_MIB))


def _scaled(amount: int, memory_mib: int) -> int:
    return amount * max(memory_mib - _OWN_MIB, 0) // (_API_MIB - _OWN_MIB)
