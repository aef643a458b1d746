"""Who else has a session: its readers, and its members, who also post to it."""

from collections.abc import Callable, Iterator

from lambdas.service import turns
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_READERS_BYTES, json_bytes
from lambdas.tenants.sharing import MAX_READERS
from lambdas.turns.layout import AUTHOR, LEDGER, POSTER, author_group, poster_group
from lambdas.turns.models import Ledger, Profile, Turn
from store_adapter import Join, SessionHandle


def require_valid(caller: Caller, profile: Profile) -> None:
    """For a profile whose readers or members the caller is setting."""
    if profile.members is not None:
        caller.require(Permission.OPERATOR)
        if profile.user is not None:
            detail = "members: A session has a user or members, not both. A user's can be shared."
            raise ProblemError(422, "invalid_request", detail)
    names = [*profile.shared_with, *(profile.members or ())]
    if len(names) > MAX_READERS or json_bytes(names) > MAX_READERS_BYTES:
        detail = (
            f"A session may have {MAX_READERS} readers and members in all, in"
            f' {MAX_READERS_BYTES // 1024} KiB of JSON. "*" is the whole tenant.'
        )
        raise ProblemError(422, "invalid_request", detail)


def prepare(caller: Caller, session: SessionHandle) -> None:
    """Before a session gets its first members. What one user allowed must not bind the others."""

    def change(ledger: Ledger) -> Ledger:
        return ledger.without_remembered(ledger.remembered_by_user).but(has_members=True)

    caller.repository(session).amend(change)


def stop_removed(caller: Caller, session: SessionHandle, before: Profile, after: Profile) -> None:
    """Their turns would go on with their connections, in a session that they cannot see."""
    _cancel(caller, session, lambda it: before.has_member(it) and not after.has_member(it))


def withdraw(caller: Caller, user: str) -> list[str]:
    """Before an erasure, end a user's turns among members. Gives the sessions they wrote in."""
    busy = filter(None, map(caller.find, _busy(caller, user)))
    turns.wait_for(
        [(it, turn) for it in busy for turn in _cancel(caller, it, lambda whose: whose == user)]
    )
    return sorted(
        {*caller.sessions.ids(poster_group(user)), *caller.sessions.ids(author_group(user))}
    )


def note_author(caller: Caller, session: SessionHandle) -> None:
    """Before the caller stores something that is no turn, so that `withdraw` finds that too."""
    if caller.user and caller.has_members(session):
        session.records.commit(Join(author_group(caller.user)), touch=False)


def authors_of_fork(parent: SessionHandle, owner: str | None) -> list[Join]:
    """A fork holds what they wrote. Its owner is left out, since it is erased with them."""
    groups = (it.group.replace(POSTER, AUTHOR, 1) for it in parent.records.groups())
    authors = {it for it in groups if it.startswith(AUTHOR)} - {owner and author_group(owner)}
    return [*map(Join, sorted(authors))]


def _busy(caller: Caller, user: str) -> Iterator[str]:
    cursor = None
    while True:
        page = caller.sessions.recent(100, cursor, group=poster_group(user), record=LEDGER)
        yield from (
            it.session_id for it in page.items if it.record and it.record.value.get("unfinished")
        )
        if not (cursor := page.cursor):
            return


def _cancel(caller: Caller, session: SessionHandle, is_whose: Callable[[str], bool]) -> list[Turn]:
    repository = caller.repository(session)
    unfinished = filter(None, map(repository.turn, repository.ledger().unfinished))
    theirs = [it for it in unfinished if it.posted_by and is_whose(it.posted_by)]
    turns.cancel_all(caller, session, theirs)
    return theirs
