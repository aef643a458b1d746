"""Creating a session together with its content, so that nobody sees it half made."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from .._aws.backend import Backend, retrying
from ..errors import (
    SessionBusyError,
    SessionNotFoundError,
    SessionStoreError,
    StoreUnavailableError,
)
from ..keys import Address, Generation, random_id
from ..records import Change, Records
from . import heads
from .heads import Fence

# A draft whose writer died expires this long after its last write, like any other session.
DRAFT_SECONDS = 120


def create(
    backend: Backend, address: Address, session_id: str, *changes: Change, **attributes: Any
) -> tuple[Records, bool]:
    """The session's records, and whether this call created it with `changes` applied."""
    generation = Generation(address, random_id())
    records = Records(backend, Fence(generation))
    actions = records.actions(changes, random_id())
    for _ in retrying(seconds=max(backend.retry_for, 1)):
        if backend.transact(
            *heads.creation(backend, generation, session_id, **attributes), *actions
        ):
            return records, True
        with suppress(SessionNotFoundError):
            records.fence.verify(backend)
            return records, True  # the reply to an earlier try was lost
        if head := heads.read_for_write(backend, address):
            return Records(backend, Fence(head.generation)), False
    raise StoreUnavailableError(f"Session {session_id} is contended. Try again.")


@contextmanager
def draft(
    backend: Backend, address: Address, session_id: str, times: Mapping[str, int]
) -> Iterator[Records]:
    """A new session that takes many writes to fill. It appears when the block ends well."""
    short_lived = replace(backend, ttl=DRAFT_SECONDS)
    records, created = create(short_lived, address, session_id, draft=True, listed_at=None)
    if not created:
        raise SessionBusyError(f"Session {session_id} was just created.", token=None, until=0)
    try:
        yield records
        published = {"draft": None, "listed_at": backend.now_ms(), **times}
        if backend.write(records.fence.touch(backend, published)) is None:
            records.fence.verify(backend)
    except BaseException:
        with suppress(SessionStoreError):
            heads.remove(backend, records.fence.generation)
        raise
