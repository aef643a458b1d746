"""Records of your own, stored with a session: fenced, expired and deleted along with it."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from . import items
from .backend import Backend
from .envelope import MAX_BYTES, seal, to_json, unseal
from .errors import InvalidInputError, RecordConflictError
from .heads import Fence
from .items import Action, Item, attribute
from .keys import OBJECT_ID, RECORD_PREFIX, Key, checked, new_object_id, random_id

# A transaction takes 100 actions and 4 MB. Two actions are kept for the head and the marker.
MAX_CHANGES = 98
INLINE_LIMIT = 32 * 1024
MAX_NAME_BYTES = 1000

ANY = "*"


@dataclass(frozen=True)
class Record:
    name: str
    value: Any
    revision: str
    attachment: str | None


@dataclass(frozen=True)
class Put:
    """Store JSON under `name`. `expect` is the revision it must have now; None means absent."""

    name: str
    value: Any
    expect: str | None = ANY
    attachment: str | None = None


@dataclass(frozen=True)
class Delete:
    name: str
    expect: str = ANY


Change = Put | Delete


class Records:
    """Every method blocks: from async code, call it in a thread."""

    def __init__(
        self, backend: Backend, fence: Fence, lock: "threading.RLock | None" = None
    ) -> None:
        self.backend = backend
        self.fence = fence
        self._generation = fence.generation
        self._lock = lock or threading.RLock()

    def get(self, name: str) -> Record | None:
        item = self.backend.get(self._key(name))
        return None if item is None else self._parse(item)

    def scan(
        self, prefix: str, *, after: str | None = None, page_size: int = 1000
    ) -> Iterator[Record]:
        """The records whose names start with `prefix`, in order, fetched as they are consumed."""
        start = {"ExclusiveStartKey": items.to_wire(self._key(after))} if after else {}
        key = self._key(prefix)
        found = self.backend.query(key["pk"], key["sk"], only=(), Limit=page_size, **start)
        return map(self._parse, found)

    def commit(self, *changes: Change) -> str:
        """Apply all of `changes` or none, and return the revision that they now have."""
        revision = random_id()
        actions = self.actions(changes, revision)
        with self._lock:
            if self.backend.transact(self.fence.touch(self.backend), *actions):
                return revision
        self.fence.verify(self.backend)
        # If a reply was lost, it was our own first try that failed the second one's conditions.
        stored = self.backend.get_many(self._key(change.name) for change in changes)
        if any(item.get("rev") == revision for item in stored):
            return revision
        raise RecordConflictError("A record changed since it was read. Read it and commit again.")

    def actions(self, changes: tuple[Change, ...], revision: str) -> list[Action]:
        if len(changes) > MAX_CHANGES or len({each.name for each in changes}) < len(changes):
            raise InvalidInputError(f"A commit may change up to {MAX_CHANGES} records, once each.")
        return [self._action(change, revision) for change in changes]

    def attach(self, body: bytes) -> str:
        """Upload bytes for a `Put` to name. After an hour, `sweep` removes any that none names."""
        if len(body) > MAX_BYTES:
            raise InvalidInputError(f"An attachment may be {MAX_BYTES // 2**20} MiB at most.")
        attachment = new_object_id(self.backend.clock())
        self.backend.put_object(self._generation.object_key(attachment), body)
        return attachment

    def read_attachment(self, attachment: str) -> bytes:
        return self.backend.get_object(self._generation.object_key(attachment), MAX_BYTES)

    def _action(self, change: Change, revision: str) -> Action:
        key = self._key(change.name)
        absent, unchanged = "attribute_not_exists(#pk)", "#rev = :rev"
        if isinstance(change, Delete):
            condition = "" if change.expect == ANY else f"{absent} OR {unchanged}"
            return items.delete(key, condition, rev=change.expect)
        value = seal(self.backend, self._generation, to_json(change.value), INLINE_LIMIT)
        item = {**key, "rev": revision, "value": value, "attachment": change.attachment}
        condition = {ANY: "", None: absent}.get(change.expect, unchanged)
        return items.put(item, condition, rev=change.expect)

    def _key(self, name: str) -> Key:
        encoded = name.encode(errors="ignore")
        if len(encoded) > MAX_NAME_BYTES or encoded.decode() != name:
            raise InvalidInputError(f"A record's name is UTF-8, {MAX_NAME_BYTES} bytes at most.")
        return self._generation.key(RECORD_PREFIX + name)

    def _parse(self, item: Item) -> Record:
        attachment = attribute(items.require_format(item), "attachment", str, "")
        return Record(
            name=item["sk"].removeprefix(RECORD_PREFIX),
            value=unseal(self.backend, self._generation, item, "value"),
            revision=attribute(item, "rev", str),
            attachment=checked(OBJECT_ID, attachment, "object pointer") if attachment else None,
        )
