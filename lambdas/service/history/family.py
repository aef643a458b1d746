"""A session's relatives: all that come from the same first session, by any number of forks."""

from lambdas.service.access.caller import Caller
from lambdas.service.history import old_formats
from lambdas.turns.models import Ledger
from lambdas.turns.reader import TurnReader
from store_adapter import Join, SessionHandle


def group(ledger: Ledger) -> str:
    """Forks share a workspace's id. A session is in the group once it has a relative."""
    return f"family/{ledger.workspace_id}"


def join(session: SessionHandle, ledger: Ledger) -> None:
    session.records.commit(Join(group(ledger)), touch=False)


def relatives(caller: Caller, session: SessionHandle) -> list[SessionHandle]:
    """Deleted ones too, but only those that the caller may see."""
    sessions, found = caller.sessions, {session.session_id: session}
    members = sessions.ids(group(TurnReader(session.records).ledger()))
    pending = [*members, *old_formats.forks_and_parent(sessions, session)]
    for session_id in pending:  # it grows as it is read
        if session_id not in found and (
            it := sessions.find(session_id) or sessions.deleted.find(session_id)
        ):
            found[session_id] = it
            pending += old_formats.forks_and_parent(sessions, it)
    others = found.keys() - {session.session_id}
    return [it for each in sorted(others) if (it := caller.find(each) or caller.find_deleted(each))]


def is_fork_of(session: SessionHandle, parent: SessionHandle) -> bool:
    if forked_from := TurnReader(session.records).profile()[0].forked_from:
        return forked_from == parent.session_id
    return old_formats.is_fork_of(session, parent.session_id)
