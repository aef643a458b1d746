"""The prompt cache, with the API's lifetimes and its way of counting tokens. No I/O.

Unlike the API's, it stores a prefix however short that is.
"""

import hashlib
import threading
from collections.abc import Iterator
from typing import NamedTuple

from baton.local.model.prefix import Json, encoded, prefix_blocks

_SECONDS = {"5m": 300, "1h": 3600}
# A mark finds an entry only among this many positions, of which its own is the last.
_LOOKBACK = 20
# Several of these in a row are one position.
_RUNS = ("tool_use", "tool_result")


class CacheUse(NamedTuple):
    """How a request's bytes divide. What follows its last mark is neither read nor written."""

    total: int
    read: int
    written_for_an_hour: int
    written_for_five_minutes: int

    def usage(self, tokens: int) -> Json:
        """The API's usage fields, if the whole request is so many tokens."""
        hour_ends = self.read + self.written_for_an_hour
        ends = self.read, hour_ends, hour_ends + self.written_for_five_minutes
        read, hour, marked = (tokens * end // self.total for end in ends)
        return {
            "input_tokens": tokens - marked,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": marked - read,
            "cache_creation": {
                "ephemeral_1h_input_tokens": hour - read,
                "ephemeral_5m_input_tokens": marked - hour,
            },
        }


class _Prefix(NamedTuple):
    """A request up to the end of one of its blocks."""

    key: bytes
    size: int
    position: int
    lifetime: str | None
    """What that block's `cache_control` asks for, if it has one."""


class _Entry(NamedTuple):
    lifetime: str
    used_at: float


class PromptCache:
    """Stores the prefix up to each `cache_control` mark, and finds the longest that still lives."""

    def __init__(self) -> None:
        self._entries: dict[bytes, _Entry] = {}
        self._lock = threading.Lock()

    def use(self, request: Json, now: float) -> CacheUse:
        prefixes = list(_prefixes(request))
        marks = [it for it in prefixes if it.lifetime]
        with self._lock:
            self._forget(now)
            found = [it for it in prefixes if it.key in self._entries and _is_in_reach(it, marks)]
            read = max((it.size for it in found), default=0)
            # A hit renews an entry for the lifetime that was paid for, whatever this request asks.
            for hit in found:
                self._entries[hit.key] = self._entries[hit.key]._replace(used_at=now)
            for mark in marks:
                self._entries.setdefault(mark.key, _Entry(str(mark.lifetime), now))
        hour = max([read, *(it.size for it in marks if it.lifetime == "1h")])
        marked = max([read, *(it.size for it in marks)])
        return CacheUse(prefixes[-1].size, read, hour - read, marked - hour)

    def _forget(self, now: float) -> None:
        self._entries = {
            key: it for key, it in self._entries.items() if now - it.used_at < _SECONDS[it.lifetime]
        }


def _is_in_reach(prefix: _Prefix, marks: list[_Prefix]) -> bool:
    return any(it.size >= prefix.size and it.position - prefix.position < _LOOKBACK for it in marks)


def _prefixes(request: Json) -> Iterator[_Prefix]:
    digest = hashlib.sha256(request["model"].encode())
    # A change to one of these ends the cached messages, and leaves the tools and system prompt.
    thinking, output = request.get("thinking") or {}, request.get("output_config") or {}
    depth = thinking.get("type"), thinking.get("budget_tokens"), output.get("effort")
    settings = encoded([*depth, request.get("tool_choice")])
    size, position, previous = 0, 0, None
    for role, block in prefix_blocks(request):
        digest.update(data := encoded([role, block]))
        if role not in ("tools", "system prompt"):
            digest.update(settings)
        size += len(data)
        kind = block.get("type")
        position += kind != previous or kind not in _RUNS
        previous, mark = kind, block.get("cache_control")
        yield _Prefix(digest.digest(), size, position, mark.get("ttl", "5m") if mark else None)
