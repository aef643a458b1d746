"""Records of your own, stored with a session: fenced, expired and deleted along with it."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ._aws import items
from ._aws.backend import Backend
from ._aws.envelope import MAX_BYTES, seal, to_json, unseal
from ._aws.items import Action, Item, attribute
from ._sessions.heads import Fence
from ._sessions.sweep import is_dead
from .errors import InvalidInputError, RecordConflictError
from .keys import (
    GROUP_PREFIX,
    OBJECT_ID,
    RECORD_PREFIX,
    Encoded,
    Generation,
    Key,
    checked,
    encode,
    new_object_id,
    random_id,
)

# A transaction takes 100 actions and 4 MB. Two actions are kept for the head and the marker.
MAX_CHANGES = 98
INLINE_LIMIT = 32 * 1024
MAX_NAME_BYTES = 1000
MAX_ATTACHMENTS = 10_000

ANY = "*"


@dataclass(frozen=True)
class Record:
    name: str
    value: Any
    revision: str
    attachment: str | None
    attachments: tuple[str, ...] = ()
    format: int = items.NEWEST_FORMAT

    @classmethod
    def parse(cls, backend: Backend, generation: Generation, item: Item) -> Self:
        one = attribute(items.require_format(item), "attachment", str, "")
        more = attribute(item, "attachments", str, "").split()
        return cls(
            name=item["sk"].removeprefix(RECORD_PREFIX),
            value=unseal(backend, generation, item, "value"),
            revision=attribute(item, "rev", str),
            attachment=checked(OBJECT_ID, one, "object pointer") if one else None,
            attachments=tuple(checked(OBJECT_ID, each, "object pointer") for each in more),
            format=item["v"],
        )


@dataclass(frozen=True)
class Put:
    """Store JSON under `name`.

    Attributes:
        expect: The revision that it must have now; None means absent.
        attachment: An object that the record keeps from the sweep.
        attachments: More such objects.
        format: An adapter that knows only earlier formats refuses the record. Up to 3.
    """

    name: str
    value: Any
    expect: str | None = ANY
    attachment: str | None = None
    attachments: Sequence[str] = ()
    format: int = items.NEWEST_FORMAT


@dataclass(frozen=True)
class Delete:
    name: str
    expect: str = ANY


@dataclass(frozen=True)
class Join:
    """Put the session at the top of a group, which `recent` can list. It counts as two changes.

    With `at`, in epoch milliseconds, it takes the place that it would have had by joining then.
    """

    group: str
    at: int | None = None


@dataclass(frozen=True)
class Leave:
    group: str


Change = Put | Delete | Join | Leave


class Records:
    """Every method blocks: from async code, call it in a thread."""

    def __init__(
        self, backend: Backend, fence: Fence, lock: "threading.RLock | None" = None
    ) -> None:
        self.backend = backend
        self.fence = fence
        self._generation = fence.generation
        self._lock = lock or threading.RLock()
        self._amended: dict[str, str] = {}

    @property
    def generation(self) -> str:
        """16 hex digits that tell this life of the session from any other."""
        return self._generation.id

    def verify(self) -> None:
        """Raise unless the session still exists and the lease, if there is one, is still ours."""
        self.fence.verify(self.backend)

    def get(self, name: str, *, consistent: bool = True) -> Record | None:
        """A read that need not be `consistent` costs half, and may be a moment behind."""
        item = self.backend.get(self._key(name), consistent=consistent)
        return None if item is None else self._parse(item)

    def get_many(self, names: Iterable[str]) -> dict[str, Record]:
        """Those of `names` that exist, in one request for each hundred."""
        found = map(self._parse, self.backend.get_many(map(self._key, dict.fromkeys(names))))
        return {record.name: record for record in found}

    def scan(
        self, prefix: str, *, after: str | None = None, page_size: int = 1000, reverse: bool = False
    ) -> Iterator[Record]:
        """The records whose names start with `prefix`, in order, fetched as they are consumed."""
        options: Item = {"Limit": page_size, "ScanIndexForward": not reverse}
        if after:
            options["ExclusiveStartKey"] = items.to_wire(self._key(after))
        key = self._key(prefix)
        return map(self._parse, self.backend.query(key["pk"], key["sk"], **options))

    def revisions(self) -> dict[str, str]:
        """Of every record, by name."""
        found = self.backend.query(self._generation.prefix, RECORD_PREFIX, only=("sk", "rev"))
        return {item["sk"].removeprefix(RECORD_PREFIX): item["rev"] for item in found}

    def groups(self) -> list[Join]:
        """The changes that would give a copy of the session its place in each of its groups."""
        own = self.backend.query(self._generation.prefix, GROUP_PREFIX, only=("sk",))
        keys = (self._generation.member_key(it["sk"].removeprefix(GROUP_PREFIX)) for it in own)
        members = sorted((it["pk"], it["listed_at"]) for it in self.backend.get_many(keys))
        return [Join(Encoded(partition.rpartition("#")[2]), at) for partition, at in members]

    def commit(self, *changes: Change, also: Sequence[Action] = (), touch: bool = True) -> str:
        """Apply all of `changes` or none, and return the revision that they now have.

        `also` adds `TransactWriteItems` actions of your own, on items outside the session.
        Without `touch`, the session's expiry stays where it is.
        """
        with self._lock:
            return self._write(changes, [self.fence.touch(self.backend, slide=touch), *also])

    def amend(self, live: Put, *changes: Change, also: Sequence[Action] = ()) -> str:
        """`commit`, for a record that a lease holder changes often, at a quarter of the price.

        While `live` is as this holder last left it, its revision stands in for the head's check
        of the lease. So whoever takes the session over must begin by changing that record.
        """
        ours = live.expect is not None and self._amended.pop(live.name, None) == live.expect
        if ours and self.fence.lease_until > self.backend.now_ms():
            revision = self._write((live, *changes), also)
        else:
            revision = self.commit(live, *changes, also=also)
        self._amended[live.name] = revision
        return revision

    def relist(self, group: str) -> None:
        """Move the session to the top of a group that it is in."""
        key, now = self._generation.member_key(encode(group)), self.backend.now_ms()
        self.backend.write(items.update(key, {"listed_at": now}, "attribute_exists(#pk)"))

    def actions(self, changes: Sequence[Change], revision: str) -> list[Action]:
        actions = [each for change in changes for each in self._actions(change, revision)]
        bodies = (body for action in actions for body in action.values())
        keys = {str([(it.get("Key") or it["Item"])[k] for k in ("pk", "sk")]) for it in bodies}
        if len(actions) > MAX_CHANGES or len(keys) < len(actions):
            raise InvalidInputError(f"A commit may change up to {MAX_CHANGES} records, once each.")
        return actions

    def landed(self, changes: Sequence[Change], revision: str) -> bool:
        """If a reply was lost, it was our own first try that failed the second one's conditions."""
        names = (change.name for change in changes if isinstance(change, Put))
        stored = self.backend.get_many(map(self._key, names))
        return any(item.get("rev") == revision for item in stored)

    def attach(self, body: bytes) -> str:
        """Upload bytes for a `Put` to name. After an hour, `sweep` removes any that none names."""
        if len(body) > MAX_BYTES:
            raise InvalidInputError(f"An attachment may be {MAX_BYTES // 2**20} MiB at most.")
        attachment = new_object_id(self.backend.clock())
        self.backend.put_object(self._generation.object_key(attachment), body)
        return attachment

    def copy_attachment(self, source: "Records", attachment: str) -> str:
        """Like `attach`, for the bytes of another session's attachment, which stay inside S3."""
        copy = new_object_id(self.backend.clock())
        origin = source._generation.object_key(attachment)
        self.backend.copy_object(origin, self._generation.object_key(copy))
        return copy

    def discard_attachments(self) -> None:
        """Remove what was uploaded after the session's purge, unless it can be undeleted."""
        if is_dead(self.backend, self._generation):
            self.backend.delete_objects(self.backend.list_objects(self._generation.prefix))

    def read_attachment(self, attachment: str, *, start: int = 0, size: int | None = None) -> bytes:
        """With `size`, that many bytes from `start`."""
        key = self._generation.object_key(attachment)
        span = None if size is None else range(start, start + size)
        return b"" if size == 0 else self.backend.get_object(key, MAX_BYTES, span)

    def attachment_url(self, attachment: str, seconds: int, **overrides: str) -> str:
        """A presigned download. `overrides` are S3's, such as `ResponseContentType`."""
        key = self._generation.object_key(attachment)
        return self.backend.presign("get_object", key, seconds, **overrides)

    def _write(self, changes: Sequence[Change], others: Sequence[Action]) -> str:
        revision = random_id()
        actions = [*others, *self.actions(changes, revision)]
        alone = len(actions) == 1
        if self.backend.write(*actions) is not None if alone else self.backend.transact(*actions):
            return revision
        self.verify()
        if self.landed(changes, revision):
            return revision
        raise RecordConflictError("A record changed since it was read. Read it and commit again.")

    def _actions(self, change: Change, revision: str) -> list[Action]:
        absent, unchanged = "attribute_not_exists(#pk)", "#rev = :rev"
        match change:
            case Put():
                item = {**self._key(change.name), "rev": revision, **self._content(change)}
                condition = {ANY: "", None: absent}.get(change.expect, unchanged)
                return [items.put(item, condition, rev=change.expect)]
            case Delete():
                condition = "" if change.expect == ANY else f"{absent} OR {unchanged}"
                return [items.delete(self._key(change.name), condition, rev=change.expect)]
        # The session's own partition names its groups, so that a purge finds them.
        group = encode(change.group)
        member, own = self._generation.member_key(group), self._generation.key(GROUP_PREFIX + group)
        if isinstance(change, Leave):
            return [items.delete(member), items.delete(own)]
        listed = {**member, "listed_at": change.at or self.backend.now_ms(), "v": 2}
        return [items.put(listed), items.put({**own, "v": 2})]

    def _content(self, put: Put) -> Item:
        if len(put.attachments) > MAX_ATTACHMENTS:
            raise InvalidInputError(f"A record may name {MAX_ATTACHMENTS:,} attachments at most.")
        return {
            "value": seal(self.backend, self._generation, to_json(put.value), INLINE_LIMIT),
            "attachment": put.attachment,
            "attachments": " ".join(put.attachments) or None,
            "v": put.format,
        }

    def _key(self, name: str) -> Key:
        encoded = name.encode(errors="ignore")
        if len(encoded) > MAX_NAME_BYTES or encoded.decode() != name:
            raise InvalidInputError(f"A record's name is UTF-8, {MAX_NAME_BYTES} bytes at most.")
        return self._generation.key(RECORD_PREFIX + name)

    def _parse(self, item: Item) -> Record:
        return Record.parse(self.backend, self._generation, item)
