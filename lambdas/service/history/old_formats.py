"""Finds the forks that format 3 stored. Each is in a group that is named for its parent."""

import re
from collections.abc import Iterator

from store_adapter import BlockingStore, SessionHandle, encode

_END_OF_AN_ID = re.compile(r"(-[0-9a-f]{4}){2}-[0-9a-f]{12}\.")


def is_fork_of(session: SessionHandle, parent_id: str) -> bool:
    return encode(f"forks/{parent_id}") in {it.group for it in session.records.groups()}


def forks_and_parent(sessions: BlockingStore, session: SessionHandle) -> Iterator[str]:
    """A group's stored name holds only a digest, so the parent has to be searched for."""
    yield from sessions.ids(f"forks/{session.session_id}")
    if own := {it.group for it in session.records.groups() if _END_OF_AN_ID.match(it.group)}:
        everyone = (*sessions.ids(), *sessions.deleted.ids())
        yield from (it for it in everyone if encode(f"forks/{it}") in own)
