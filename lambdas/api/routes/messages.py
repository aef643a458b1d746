"""Reading messages, subagents and raw transcripts."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply, fitted, page_of_list, reply
from lambdas.service import audit, turns
from lambdas.service.access.permissions import Permission
from lambdas.service.history import inherited, past, transcripts
from lambdas.service.history.inherited import InheritedExchange
from lambdas.service.history.transcripts import Message
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Page, Subagent
from lambdas.turns.reader import TurnReader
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


class EntryPage(Page[dict[str, Any]]):
    """A page of transcript entries, exactly as the CLI wrote them."""


@route("GET", f"{SESSION}/messages", {200: Page[Message], 303: None}, Permission.READ)
def list_messages(
    session: SessionHandle, view: View = "history", limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List a session's messages, with compactions and abandoned branches marked."""
    entries = transcripts.entries_of(session)

    def turn_ids() -> Iterator[str]:
        return (turn.turn_id for turn in TurnReader(session.records).turns(None, page_size=1000))

    if view == "history":
        messages = transcripts.main_history(entries, turn_ids)
    else:
        messages = transcripts.context(entries, session.session_id, turn_ids)
    return _paged(session, messages, cursor, limit)


@route("GET", f"{SESSION}/inherited", {200: Page[InheritedExchange], 303: None}, Permission.READ)
def list_inherited(session: SessionHandle, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the history that came with a fork or an import, which no turn of this session made."""
    return _paged(session, inherited.exchanges(session), cursor, limit)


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
    turn = turns.existing(TurnReader(session.records), turn_id)
    messages = [
        TurnMessage(**dict(each.but(turn_id=turn_id)), agent_id=subpath and _agent_id(subpath))
        for subpath, entries in past.added_by(session, turn).items()
        for each in transcripts.whole_history(entries)
    ]
    return _paged(session, messages, cursor, limit)


@route("GET", f"{SESSION}/subagents", {200: Page[Subagent]}, Permission.READ)
def list_subagents(session: SessionHandle, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the subagents that a session has run."""
    return reply(page_of_list(_subagents(session), cursor, limit))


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
    entries = transcripts.entries_of(session, _subpath(session, agent_id))
    return _paged(session, transcripts.whole_history(entries), cursor, limit)


@route("GET", f"{SESSION}/transcript", {200: EntryPage, 303: None}, Permission.READ)
def list_entries(
    session: SessionHandle, agent_id: AgentId = None, limit: Limit = 1000, cursor: Cursor = None
) -> Reply:
    """List a transcript's raw entries, for export.

    Only the session's user and operators get the system prompt, the memory and the CLI's notes.
    """
    subpath = None if agent_id is None else _subpath(session, agent_id)
    audit.record_paged(current_caller(), "export", "exported", session_id=session.session_id)
    entries = transcripts.entries_of(session, subpath)
    if not current_caller().may(Permission.DIRECT, session):
        entries = conversation_only(entries)
    return _paged(session, entries, cursor, limit)


def _paged(session: SessionHandle, items: list[Any], cursor: str | None, limit: int) -> Reply:
    return fitted(session.records, reply(page_of_list(items, cursor, limit)))


def _subagents(session: SessionHandle) -> list[Subagent]:
    return [Subagent(agent_id=_agent_id(it), subpath=it) for it in session.subpaths()]


def _agent_id(subpath: str) -> str:
    return subpath.rpartition("/")[2].removeprefix("agent-")


def _subpath(session: SessionHandle, agent_id: str) -> str:
    for subagent in _subagents(session):
        if subagent.agent_id == agent_id:
            return subagent.subpath
    raise ProblemError(404, "subagent_not_found", f"The session has no subagent {agent_id[:64]!r}.")
