"""Reading messages, subagents and raw transcripts."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, NamedTuple

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply, fitted, page_of_list, reply
from lambdas.service import audit, turns
from lambdas.service.access.permissions import Permission
from lambdas.service.files import kept
from lambdas.service.history import inherited, past, transcripts
from lambdas.service.history.inherited import InheritedExchange
from lambdas.service.history.transcripts import Message
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Page, Subagent
from lambdas.turns.reader import TurnReader
from lambdas.turns.states import Status
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.transcript.shared import conversation_only
from store_adapter import SessionHandle

SESSION = "/sessions/<session_id>"

View = Annotated[
    Literal["history", "context"], Query(description="`context` is what the agent would see now.")
]
AgentId = Annotated[
    str | None, Query(description="A subagent's transcript instead of the main one.")
]


class TurnMessage(Message):
    """`agent_id` names the subagent whose message it is, and is null for the main agent's."""

    agent_id: str | None


class _Subagents(NamedTuple):
    listed: list[Subagent]
    subpaths: dict[str, str]
    """By id. Of two with one id, the first."""


class EntryPage(Page[dict[str, Any]]):
    """A page of transcript entries, exactly as the CLI wrote them."""


@route("GET", f"{SESSION}/messages", {200: Page[Message], 303: None}, Permission.READ)
def list_messages(
    session: SessionHandle, view: View = "history", limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List a session's messages, with compactions and abandoned branches marked."""

    def turn_ids() -> Iterator[str]:
        return (turn.turn_id for turn in TurnReader(session.records).turns(None, page_size=1000))

    def messages(entries: list[Entry]) -> list[Message]:
        if view == "history":
            return transcripts.main_history(entries, turn_ids)
        return transcripts.context(entries, session.session_id, turn_ids)

    return _paged(session, transcripts.listed(session, None, view, messages), cursor, limit)


@route("GET", f"{SESSION}/inherited", {200: Page[InheritedExchange], 303: None}, Permission.READ)
def list_inherited(session: SessionHandle, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the history that came with a fork or an import, which no turn of this session made."""
    found = kept.listing.get(("inherited", session.version()), lambda: inherited.exchanges(session))
    return _paged(session, found, cursor, limit, lambda it: it.id)


@route(
    "GET",
    f"{SESSION}/turns/<turn_id>/messages",
    {200: Page[TurnMessage], 303: None},
    Permission.READ,
)
def list_turn_messages(
    session: SessionHandle, turn_id: str, limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List the messages that a turn added, then its subagents'. It may have been rewound."""
    reader = TurnReader(session.records)
    turn = turns.existing(reader, turn_id)
    # A completed turn's subagents are stored whole. A later turn that starts adds an event.
    growing = None if turn.status is Status.COMPLETED else session.lengths()
    key = turn, session.version(), reader.ledger().events, growing

    def messages() -> list[TurnMessage]:
        kept.transcript.clear()  # these share nothing with it, and may be as large
        return [
            TurnMessage(**dict(each.but(turn_id=turn_id)), agent_id=subpath and _agent_id(subpath))
            for subpath, entries in past.added_by(session, turn).items()
            for each in transcripts.whole_history(entries)
        ]

    return _paged(session, kept.listing.get(("turn", key), messages), cursor, limit)


@route("GET", f"{SESSION}/subagents", {200: Page[Subagent]}, Permission.READ)
def list_subagents(session: SessionHandle, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the subagents that a session has run."""
    return reply(page_of_list(_subagents(session).listed, cursor, limit, lambda it: it.subpath))


@route(
    "GET",
    f"{SESSION}/subagents/<agent_id>/messages",
    {200: Page[Message], 303: None},
    Permission.READ,
)
def list_subagent_messages(
    session: SessionHandle, agent_id: str, limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List one subagent's messages."""
    subpath = _subpath(session, agent_id)
    messages = transcripts.listed(session, subpath, "subagent", transcripts.whole_history)
    return _paged(session, messages, cursor, limit)


@route("GET", f"{SESSION}/transcript", {200: EntryPage, 303: None}, Permission.READ)
def list_entries(
    session: SessionHandle, agent_id: AgentId = None, limit: Limit = 1000, cursor: Cursor = None
) -> Reply:
    """List a transcript's raw entries, for export.

    Only the session's user and operators get the system prompt, the memory and the CLI's notes.
    """
    subpath = None if agent_id is None else _subpath(session, agent_id)
    audit.record_paged(current_caller(), "export", "exported", session_id=session.session_id)
    if current_caller().may(Permission.DIRECT, session):
        entries = transcripts.listed(session, subpath, "entries", list)
    else:
        entries = transcripts.listed(session, subpath, "a reader's entries", conversation_only)
    return _paged(session, entries, cursor, limit, lambda it: it.get("uuid"))


def _paged(
    session: SessionHandle,
    items: list[Any],
    cursor: str | None,
    limit: int,
    id_of: Callable[[Any], object] = lambda message: message.uuid,
) -> Reply:
    return fitted(session.records, reply(page_of_list(items, cursor, limit, id_of)))


def _subagents(session: SessionHandle) -> _Subagents:
    def read() -> _Subagents:
        found = [Subagent(agent_id=_agent_id(it), subpath=it) for it in session.subpaths()]
        return _Subagents(found, {it.agent_id: it.subpath for it in reversed(found)})

    return kept.subpaths.get(session.subpaths_version(), read)


def _agent_id(subpath: str) -> str:
    return subpath.rpartition("/")[2].removeprefix("agent-")


def _subpath(session: SessionHandle, agent_id: str) -> str:
    if (subpath := _subagents(session).subpaths.get(agent_id)) is not None:
        return subpath
    raise ProblemError(404, "subagent_not_found", f"The session has no subagent {agent_id[:64]!r}.")
