"""Moving a session's head: out of sight and back again, or onto a rewritten copy.

Each move is one transaction, so it happens whole or not at all.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .._aws import items
from .._aws.backend import Backend, retrying
from .._aws.items import Action
from ..errors import RecordConflictError, SessionBusyError, SessionStoreError, StoreUnavailableError
from ..keys import DELETED, Address, Generation, random_id
from . import heads, sweep
from .heads import Fence, Head

# The head is copied, so the transcripts that it counts must not have grown since it was read.
_UNCHANGED = (
    "#gen = :gen AND #chunks = :chunks"
    " AND (attribute_not_exists(#subpaths) OR #subpaths = :subpaths)"
)
_FREE = "attribute_not_exists(#pk)"


def set_aside(backend: Backend, fence: Fence, seconds: float) -> None:
    """Delete a session, but keep its head for `seconds`."""
    target = fence.generation.address.at(DELETED)
    for _ in retrying(seconds=max(backend.retry_for, 1)):
        head = heads.read_any(backend, fence.generation.address)
        if head is None or head.generation != fence.generation:
            return
        kept = {"expires_at": math.ceil(backend.clock() + seconds), "listed_at": backend.now_ms()}
        if backend.transact(_removal(head), _copy(head, target, _FREE, **kept)):
            return
        earlier = heads.read_for_write(backend, target)  # removes one whose time is up
        if earlier and earlier.generation.id != head.generation.id:
            raise RecordConflictError(
                "An earlier session with this id was deleted, and can still be restored. Purge"
                " that one first, or purge this one."
            )
    raise StoreUnavailableError("The session kept changing while it was deleted. Try again.")


def bring_back(backend: Backend, fence: Fence) -> Fence:
    """Undo `set_aside`, unless another session has taken the id."""
    head, target = fence.verify(backend), fence.generation.address.at("")
    restored = Fence(Generation(target, head.generation.id))
    heads.read_for_write(backend, target)  # removes a head that has expired
    expires_at = head.item.get("pinned") or heads.expiry(backend)
    fresh = {"expires_at": expires_at, "listed_at": backend.now_ms()}
    if not backend.transact(_removal(head), _copy(head, target, _FREE, **fresh)):
        current = heads.read_any(backend, target)
        if current and current.generation != restored.generation:
            raise RecordConflictError("Another session has that id now. Fork and purge it first.")
        restored.verify(backend)
    return restored


@contextmanager
def rewriting(backend: Backend, fence: Fence, session_id: str) -> Iterator[Fence]:
    """An empty generation that takes the session's place when the block ends well."""
    old, copy_id = fence.verify(backend), random_id()
    address = old.generation.address
    copy = Generation(address.at(copy_id), copy_id)
    claim = fence.touch(backend, {"next_gen": copy_id}, condition=heads.NOBODY_HOLDS, slide=False)
    if not backend.transact(claim, *heads.creation(backend, copy, session_id, listed_at=None)):
        held = fence.verify(backend)
        message = f"Session {session_id} is in use. Try again shortly."
        raise SessionBusyError(message, token=held.lease, until=held.lease_until / 1000)
    try:
        yield Fence(copy)
        filled = Fence(copy).verify(backend)
        times = {
            name: old.item.get(name) for name in ("mtime", "listed_at", "expires_at", "pinned")
        }
        # Every write to the session removes `next_gen`, so the copy lacks none of them.
        swap = _copy(filled, address, "#next_gen = :gen", **times)
        if not backend.transact(_removal(filled), swap):
            current = heads.read_any(backend, address)
            if current is None or current.generation.id != copy_id:
                raise RecordConflictError("The session changed while it was copied. Try again.")
    except BaseException:
        with suppress(SessionStoreError):
            give_up = {"next_gen": None}
            backend.write(items.update(address.head_key, give_up, "#next_gen = :id", id=copy_id))
            sweep.purge(backend, Generation(address, copy_id))
        raise
    sweep.purge_remains(backend, address)


def _removal(head: Head) -> Action:
    counts = {"chunks": head.chunks, "subpaths": head.subpaths}
    key = head.generation.address.head_key
    return items.delete(key, _UNCHANGED, gen=head.generation.id, **counts)


def _copy(head: Head, target: Address, condition: str, **changes: Any) -> Action:
    unheld = {"lease": None, "lease_until": None, **heads.CANCELS_REWRITE}
    item = {**head.item, **unheld, **changes, **target.head_key}
    return items.put(item, condition, gen=head.generation.id)
