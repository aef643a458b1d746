"""Lists of sessions, and of their waiting turns.

A cursor holds a session's id. So a user with private sessions is only ever given pages of their
own groups, and never a filtered page of the tenant's.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from lambdas.service.access.caller import Caller
from lambdas.service.history.deleting import deleted_at
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import SessionView, WaitingTurn
from lambdas.service.sessions import view
from lambdas.tenants.sharing import reader_group
from lambdas.turns.layout import LEDGER, PROFILE, WAITING, poster_group, user_group
from lambdas.turns.models import EVERYONE, Profile
from store_adapter import SessionInfo, SessionPage

# One page of the index is one batch of heads, and one of profiles.
MAX_LISTED = 100
_SECOND = "*"


class Listing(NamedTuple):
    """Items, each with the cursor that follows it, and the cursor that follows them all."""

    items: list[tuple[str | None, Any]]
    cursor: str | None


_Pages = Callable[[str | None], Listing]


def sessions(
    caller: Caller,
    limit: int,
    cursor: str | None,
    wanted: dict[str, str | None],
    *,
    shared: bool,
    deleted: bool,
) -> Listing:
    """A user's sessions have an index of their own. The other filters apply to a page of it."""
    if shared and deleted:
        detail = "deleted: A deleted session is shared with nobody. Leave out shared."
        raise ProblemError(422, "invalid_request", detail)
    filters = {name: value for name, value in wanted.items() if value is not None}
    size = MAX_LISTED if deleted or filters.keys() - {"user"} else min(limit, MAX_LISTED)
    user = caller.user if caller.confined else filters.get("user")
    if shared:
        found = _shared(caller, size, cursor)
    elif user is None and caller.confined:
        found = Listing([], None)
    else:
        found = _page(
            caller, size, cursor, None if user is None else user_group(user), deleted=deleted
        )
    items = [(at, it) for at, it in found.items if filters.items() <= dict(it).items()]
    return Listing(items, found.cursor)


def waiting(caller: Caller, limit: int, cursor: str | None) -> Listing:
    """A user gets those of their own sessions, and then their own among members."""
    if not caller.confined:
        return _waiting_in(
            caller, caller.sessions.recent(min(limit, MAX_LISTED), cursor, group=WAITING)
        )
    if caller.user is None:
        return Listing([], None)

    def in_group(group: str, cursor: str | None) -> Listing:
        found = caller.sessions.recent(MAX_LISTED, cursor, group=group, record=LEDGER)
        waits = [it for it in found.items if it.record and it.record.value.get("waiting")]
        return _waiting_in(caller, SessionPage(waits, found.cursor))

    return _chained(
        cursor,
        partial(in_group, user_group(caller.user)),
        partial(in_group, poster_group(caller.user)),
    )


def _waiting_in(caller: Caller, sessions: SessionPage) -> Listing:
    def turn_of(info: SessionInfo) -> tuple[str | None, WaitingTurn] | None:
        # The id may have passed to another user's session since the page was read.
        session = caller.sessions.find(info.session_id)
        if session is None or caller.only_reads(session):
            return None
        ledger, turn = caller.repository(session).oldest_unfinished()
        if turn is None or turn.pending is None:
            return None
        if ledger.has_members and not caller.operator and turn.posted_by != caller.user:
            return None
        return info.cursor, WaitingTurn(**dict(turn.view()), session_id=info.session_id)

    with ThreadPoolExecutor(8) as pool:
        return Listing([it for it in pool.map(turn_of, sessions.items) if it], sessions.cursor)


def _chained(cursor: str | None, first: _Pages, second: _Pages) -> Listing:
    """One list after another. The cursors of the second start with "*"."""
    items, cursor = list[tuple[str | None, Any]](), cursor or ""
    if not cursor.startswith(_SECOND):
        items, following = first(cursor or None)
        if following:
            return Listing(items, following)
        cursor = ""
    rest, following = second(cursor.removeprefix(_SECOND) or None)
    items += [(f"{_SECOND}{at}", it) for at, it in rest]
    return Listing(items, following and _SECOND + following)


def _page(
    caller: Caller, size: int, cursor: str | None, group: str | None, *, deleted: bool = False
) -> Listing:
    def shown(info: SessionInfo) -> SessionView:
        session = view(caller, info, Profile(**info.record.value) if info.record else Profile())
        return session.but(deleted_at=deleted_at(info)) if deleted else session

    store = caller.sessions.deleted if deleted else caller.sessions
    found = store.recent(size, cursor, group=group, record=PROFILE)
    return Listing([(it.cursor, shown(it)) for it in found.items], found.cursor)


def _shared(caller: Caller, size: int, cursor: str | None) -> Listing:
    """Those that name the caller, and then the tenant's."""
    user = caller.user

    def named(cursor: str | None) -> Listing:
        if user is None or user == EVERYONE:
            return Listing([], None)
        items, following = _page(caller, size, cursor, reader_group(user))
        # The index can lag behind a share that was taken back.
        return Listing(
            [(at, it) for at, it in items if user in _readers(it) and it.user != user], following
        )

    def is_the_tenants(session: SessionView) -> bool:
        own_or_named = {session.user, *_readers(session)} - {None, EVERYONE}
        return EVERYONE in _readers(session) and user not in own_or_named

    def the_tenants(cursor: str | None) -> Listing:
        items, following = _page(caller, size, cursor, reader_group(EVERYONE))
        return Listing([(at, it) for at, it in items if is_the_tenants(it)], following)

    return _chained(cursor, named, the_tenants)


def _readers(session: SessionView) -> list[str]:
    return [*session.shared_with, *(session.members or ())]
