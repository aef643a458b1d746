"""Follows a turn for a while, and says where it stands."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from pydantic import Field

from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.turns import existing
from lambdas.stream.following import follow
from lambdas.turns.changed_files import ChangedFile, named, named_in
from lambdas.turns.models import Event, Failure, Model, Pending
from lambdas.turns.states import Status
from store_adapter import SessionHandle


class Answer(Model):
    """Where a turn stands."""

    session_id: str
    turn_id: str
    status: Status
    result: Any = Field(description="The agent's text, or its structured output.")
    pending: Pending | None = Field(description="What the turn, or one in front of it, waits for.")
    error: Failure | None


class Followed(NamedTuple):
    answer: Answer
    files: list[ChangedFile]


def wait_for(
    caller: Caller, session: SessionHandle, turn_id: str, until: float, doing: Callable[[str], None]
) -> Followed:
    """Return once the turn is final or waits, or at `until`. `doing` is called after each poll."""
    repository, changes = caller.repository(session), list[ChangedFile]()
    turn = existing(repository, turn_id)
    activity = turn.status.value
    for event in follow(repository, turn, 0, behind_a_wait=False):
        caller.require(Permission.READ, session)
        if event:
            activity = _activity(event) or activity
            changes += named_in(event.data)["files"] if event.type == "tool_result" else []
        elif time.time() < until:
            doing(activity)
        elif not (turn := existing(repository, turn_id)).status.final:
            break  # one that has just ended is read to its end, for its files
    else:
        turn = existing(repository, turn_id)
    ahead = repository.oldest_unfinished()[1] if turn.status is Status.QUEUED else None
    answer = Answer(
        session_id=session.session_id,
        turn_id=turn_id,
        status=turn.status,
        result=turn.result if turn.structured_output is None else turn.structured_output,
        pending=(ahead or turn).pending,
        error=turn.error,
    )
    return Followed(answer, [it for it in named(changes)["files"] if it["change"] != "deleted"])


def _activity(event: Event) -> str | None:
    match event.type:
        case "turn":
            return str(event.data["status"])
        case "tool_call":
            return f"running {event.data['name']}"
        case "tool_result":
            return Status.RUNNING.value
    return None
