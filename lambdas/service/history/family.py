"""A session's relatives: all that come from the same first session, by any number of forks."""

import re
from collections.abc import Iterator

from lambdas.service.access.caller import Caller
from lambdas.turns.models import Ledger
from lambdas.turns.reader import TurnReader
from store_adapter import Join, SessionHandle, encode

_END_OF_AN_ID = re.compile(r"(-[0-9a-f]{4}){2}-[0-9a-f]{12}\.")


def group(ledger: Ledger) -> str:
    """Forks share a workspace's id. A session is in the group once it has a relative."""
    return f"family/{ledger.workspace_id}"


def join(session: SessionHandle, ledger: Ledger) -> None:
    session.records.commit(Join(group(ledger)), touch=False)


def relatives(caller: Caller, session: SessionHandle) -> list[SessionHandle]:
    """Deleted ones too, but only those that the caller may see."""
    sessions, found = caller.sessions, {session.session_id: session}
    members = sessions.ids(group(TurnReader(session.records).ledger()))
    pending = [*members, *_of_format_3(caller, session)]
    for session_id in pending:  # it grows as it is read
        if session_id not in found and (
            it := sessions.find(session_id) or sessions.deleted.find(session_id)
        ):
            found[session_id] = it
            pending += _of_format_3(caller, it)
    others = found.keys() - {session.session_id}
    return [it for each in sorted(others) if (it := caller.find(each) or caller.find_deleted(each))]


def is_fork_of(session: SessionHandle, parent: SessionHandle) -> bool:
    if forked_from := TurnReader(session.records).profile()[0].forked_from:
        return forked_from == parent.session_id
    return encode(f"forks/{parent.session_id}") in {it.group for it in session.records.groups()}


def _of_format_3(caller: Caller, session: SessionHandle) -> Iterator[str]:
    """Release 3 put a fork in a group of its parent's, whose name holds only a digest."""
    yield from caller.sessions.ids(f"forks/{session.session_id}")
    if own := {it.group for it in session.records.groups() if _END_OF_AN_ID.match(it.group)}:
        everyone = (*caller.sessions.ids(), *caller.sessions.deleted.ids())
        yield from (it for it in everyone if encode(f"forks/{it}") in own)
