"""The head: the one record that says a session exists, and that every write must get past."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from .._aws import items
from .._aws.backend import Backend
from .._aws.envelope import seal, to_json, unseal
from .._aws.items import Action, Item, attribute
from ..errors import CorruptSessionError, LeaseLostError, SessionBusyError, SessionNotFoundError
from ..keys import RANDOM_ID, Address, Generation, checked

# Heads are rewritten by every append and read by every listing, so little stays inline.
INLINE_LIMIT = 4 * 1024
NEVER = 253_370_764_800
"""The expiry of a pinned session. DynamoDB and the conditions below need no other case for it."""

# Closes the race with a delete, and with a delete followed by a new session of the same id.
SAME_GENERATION = "#gen = :gen AND #v = :v"
# DynamoDB removes an expired item up to days late; until then it must not come back to life.
NOT_EXPIRED = "(attribute_not_exists(#expires_at) OR #expires_at > :now)"
# Closes the race with a take-over, and stops a holder that slept through its lease.
LEASE_HELD = "#lease = :lease AND #lease_until > :now_ms"
# A change that takes no lease must not happen while someone else holds one.
NOBODY_HOLDS = "(attribute_not_exists(#lease) OR #lease_until <= :now_ms)"
# `next_gen` names a copy that is to replace the session. After any write, that copy is out of date.
CANCELS_REWRITE = {"next_gen": None}


@dataclass(frozen=True)
class Head:
    generation: Generation
    chunks: int
    subpaths: int
    mtime: int
    listed_at: int
    expires_at: int | None
    lease: str | None
    lease_until: int
    draft: bool
    item: Item = field(repr=False)

    @classmethod
    def parse(cls, address: Address, item: Item) -> Self:
        items.require_format(item)
        generation_id = checked(RANDOM_ID, attribute(item, "gen", str), "generation")
        expires_at = attribute(item, "expires_at", int, NEVER)
        return cls(
            generation=Generation(address, generation_id),
            chunks=attribute(item, "chunks", int),
            subpaths=attribute(item, "subpaths", int, 0),
            mtime=attribute(item, "mtime", int),
            listed_at=attribute(item, "listed_at", int, 0),
            expires_at=None if expires_at == NEVER else expires_at,
            lease=attribute(item, "lease", str, "") or None,
            lease_until=attribute(item, "lease_until", int, 0),
            draft=attribute(item, "draft", bool, False),
            item=item,
        )

    def expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def visible(self, now: float) -> bool:
        return not self.draft and not self.expired(now)

    def holder(self, now: float) -> str | None:
        return self.lease if self.lease_until > now * 1000 else None

    def session_id(self, backend: Backend) -> str:
        if "name" not in self.item:
            return self.generation.address.session
        return str(unseal(backend, self.generation, self.item, "name"))

    def summary(self, backend: Backend) -> dict[str, Any]:
        summary = unseal(backend, self.generation, self.item, "summary") if self.chunks else {}
        if not isinstance(summary, dict):
            raise CorruptSessionError(f"The summary of {items.label(self.item)} is not an object")
        return summary


@dataclass(frozen=True)
class Fence:
    """The conditions on a writer's writes: one generation and, if it has one, its lease."""

    generation: Generation
    lease: str | None = None
    lease_until: int = 0

    @classmethod
    def of_holder(cls, head: Head) -> Self:
        return cls(head.generation, head.lease, head.lease_until)

    def touch(
        self,
        backend: Backend,
        changes: Mapping[str, Any] | None = None,
        *,
        condition: str = "",
        add: Mapping[str, int] | None = None,
        slide: bool = True,
        **values: Any,
    ) -> Action:
        """The head's part in a write: enforce the fence, slide the expiry, apply `changes`."""
        clauses = [SAME_GENERATION, NOT_EXPIRED, LEASE_HELD if self.lease else "", condition]
        later = {"expires_at": slid_expiry(backend)} if slide else {}
        return items.update(
            self.generation.address.head_key,
            {**CANCELS_REWRITE, **later, **(changes or {})},
            " AND ".join(filter(None, clauses)),
            add=add,
            gen=self.generation.id,
            lease=self.lease,
            **moment(backend),
            **values,
        )

    def verify(self, backend: Backend) -> Head:
        """Read the head, and raise unless this writer may still write."""
        address = self.generation.address
        head, now = read_any(backend, address), backend.clock()
        if head is None or head.generation != self.generation or head.expired(now):
            gone = LeaseLostError if self.lease else SessionNotFoundError
            raise gone(f"Session {address.session} was deleted or has expired; stop writing to it.")
        if self.lease and head.holder(now) != self.lease:
            raise LeaseLostError(
                f"The lease on session {address.session} ran out or was taken over. Open the"
                " session again, with a lease longer than the turn."
            )
        return head


def moment(backend: Backend) -> dict[str, Any]:
    """The values that the condition clauses above compare with."""
    now = backend.now_ms()
    return {"now": now // 1000, "now_ms": now, "v": items.FIRST_FORMAT}


def expiry(backend: Backend) -> int | None:
    return None if backend.ttl is None else math.ceil(backend.clock() + backend.ttl)


def slid_expiry(backend: Backend) -> items.CopyOf | None:
    """For a write to a head that exists. A pinned one has NEVER in `pinned`."""
    return None if (later := expiry(backend)) is None else items.CopyOf("pinned", later)


def read_any(backend: Backend, address: Address) -> Head | None:
    item = backend.get(address.head_key)
    return None if item is None else Head.parse(address, item)


def read(backend: Backend, address: Address) -> Head | None:
    """The head, unless it is absent, expired or a draft."""
    head = read_any(backend, address)
    return head if head and head.visible(backend.clock()) else None


def read_for_write(backend: Backend, address: Address) -> Head | None:
    """Like `read`, but None means that the id is free: an expired head has been removed."""
    head = read_any(backend, address)
    if head and head.expired(backend.clock()):
        remove_expired(backend, head)
        return None
    if head and head.draft:
        message = f"Session {address.session} is being created. Try again shortly."
        raise SessionBusyError(message, token=None, until=head.expires_at or 0)
    return head


def creation(
    backend: Backend, generation: Generation, session_id: str, **attributes: Any
) -> tuple[Action, Action]:
    """The actions that begin a generation: its head, if the id is free, and its marker."""
    address, now = generation.address, backend.now_ms()
    head = {"gen": generation.id, "chunks": 0, "mtime": now, "listed_at": now, **attributes}
    if session_id != address.session:
        head["name"] = seal(backend, generation, to_json(session_id), INLINE_LIMIT)
    return (
        items.put(
            {**address.head_key, **head, "expires_at": expiry(backend)}, "attribute_not_exists(#pk)"
        ),
        # Markers are in the index too, which is how the janitor finds every namespace.
        items.put({**generation.marker_key(), "listed_at": now}),
    )


def remove(backend: Backend, generation: Generation) -> None:
    """End a session. Its generation stays behind, unreachable, until it is purged."""
    backend.write(items.delete(generation.address.head_key, "#gen = :gen", gen=generation.id))


def remove_expired(backend: Backend, head: Head) -> bool:
    # The condition closes the race with a write that slid the expiry after we read it.
    action = items.delete(
        head.generation.address.head_key, "#expires_at <= :now", **moment(backend)
    )
    return backend.write(action) is not None
