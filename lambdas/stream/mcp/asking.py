"""Finds or starts the turn that an `ask` is for.

A JSON-RPC id cannot tell a retry from a new question: each client counts from the start, and a
retry may have a new id. So a key decides, if the request has one. Without one, the same words from
the same user are a retry for as long as their turn is unfinished, since nobody has its answer yet.
"""

import time
from itertools import count
from typing import NamedTuple

from lambdas.service import posting, sessions
from lambdas.service.access.caller import Caller, digest
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import NewSession, NewTurn
from store_adapter import SessionHandle

# The retry of a session's first prompt is looked for in this window of time, and in the last.
WINDOW_SECONDS = 300


class TurnAddress(NamedTuple):
    session_id: str
    turn_id: str


def session_of(
    caller: Caller, agent: str, permission: Permission, session_id: str, turn_id: str | None = None
) -> SessionHandle:
    """A session that the caller names, if they have `permission` and it is this agent's."""
    session = caller.authorize(permission, session_id, turn_id)
    assert session is not None
    if (own := caller.repository(session).ledger().agent) != agent:
        detail = f"session_id: That session's agent is {own!r}. Use that agent's server."
        raise ProblemError(422, "invalid_request", detail)
    return session


def in_session(caller: Caller, session: SessionHandle, prompt: str, key: str | None) -> TurnAddress:
    name: object = key
    if key is None:
        ledger = caller.repository(session).ledger()
        if unanswered := _unanswered(caller, session, ledger.unfinished, prompt):
            return unanswered
        name = [prompt, ledger.turns]  # the same for two requests that race
    turn = posting.post(caller, session, NewTurn(prompt=prompt), f"mcp-{digest(caller.user, name)}")
    return TurnAddress(session.session_id, turn.turn_id)


def in_new_session(caller: Caller, agent: str, prompt: str, key: str | None) -> TurnAddress:
    if key is not None:
        session_id = caller.new_session_id(["mcp", caller.user, key])
    elif caller.user is None:
        # A backend that names no user may speak for many, and two of them may both say "Hello".
        session_id = caller.new_session_id(None)
    elif isinstance(found := _retried_or_free(caller, agent, prompt), TurnAddress):
        return found
    else:
        session_id = found
    created = sessions.create(caller, session_id, NewSession(agent=agent, prompt=prompt))
    return TurnAddress(created.session_id, str(created.turn_id))


def _retried_or_free(caller: Caller, agent: str, prompt: str) -> TurnAddress | str:
    """Sessions that begin with the same words are numbered, so requests that race get one id."""
    now, words = int(time.time() // WINDOW_SECONDS), digest(agent, prompt)
    for window in (now - 1, now):
        for number in count():
            session_id = caller.new_session_id(["mcp", caller.user, words, window, number])
            if (session := caller.find(session_id)) is None:
                break
            ledger = caller.repository(session).ledger()
            first = ledger.unfinished[:1] if ledger.turns == len(ledger.unfinished) else []
            if unanswered := _unanswered(caller, session, first, prompt):
                return unanswered
    return session_id


def _unanswered(
    caller: Caller, session: SessionHandle, unfinished: list[str], prompt: str
) -> TurnAddress | None:
    for turn in filter(None, map(caller.repository(session).turn, unfinished)):
        is_same = turn.inline_prompt and (turn.posted_by, turn.prompt) == (caller.user, prompt)
        if is_same and not turn.cancel_requested:
            if not turn.status.at_rest:
                caller.wake(session.session_id)  # the first request may have died before it could
            return TurnAddress(session.session_id, turn.turn_id)
    return None
