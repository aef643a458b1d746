"""What a caller can do to a turn. The rules are in `lambdas.turns.changes`."""

import time
from collections.abc import Iterable

from lambdas.runtime.telemetry import logger
from lambdas.service import audit
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_RESULT_BYTES, Answer, ToolResult, json_bytes
from lambdas.tenants.fair_share import Ticket
from lambdas.tenants.fair_share_store import FairShare
from lambdas.turns import changes, jobs
from lambdas.turns.models import Decision, Turn, TurnView
from lambdas.turns.queue import TurnQueue
from lambdas.turns.reader import TurnReader
from store_adapter import SessionHandle

_CANCEL_SECONDS = 15


def cancel(
    caller: Caller, session: SessionHandle, turn_id: str, while_pending: str | None = None
) -> Turn:
    repository = caller.repository(session)
    before = existing(repository, turn_id)
    caller.require_own(session, [before])

    def change(queue: TurnQueue, turn: Turn) -> TurnQueue:
        after = changes.cancel(queue, turn, while_pending=while_pending)
        if _would_stop(turn):
            entry.write("cancelled", **_described(session, turn))
        return after

    with audit.Entry(caller, "cancel") as entry:
        turn = repository.apply(change, turn_id)
    _leave_backlog(caller, session, before, turn)
    return turn


def cancel_all(caller: Caller, session: SessionHandle, unfinished: list[Turn]) -> None:
    """Newest first, so that none gets to start."""
    repository = caller.repository(session)
    before_cancelling(caller, session, unfinished)
    for before in sorted(unfinished, key=lambda it: -it.number):
        turn = repository.apply(changes.cancel, before.turn_id, with_all=True)
        _leave_backlog(caller, session, before, turn)


def wait_for(cancelled: Iterable[tuple[SessionHandle, Turn]]) -> None:
    """Returns once they have ended, or time is up."""
    give_up = time.monotonic() + _CANCEL_SECONDS
    for session, turn in cancelled:
        at_rest(TurnReader(session.records), turn.turn_id, max(give_up - time.monotonic(), 0))


def before_cancelling(caller: Caller, session: SessionHandle, unfinished: list[Turn]) -> None:
    caller.require_own(session, unfinished)
    for turn in filter(_would_stop, unfinished):
        audit.record(caller, "cancel", "cancelled", **_described(session, turn))


def _would_stop(turn: Turn) -> bool:
    return not (turn.status.final or turn.cancel_requested)


def _described(session: SessionHandle, turn: Turn) -> audit.Details:
    tool = turn.pending.tool_name if turn.pending else None
    return {"session_id": session.session_id, "turn_id": turn.turn_id, "tool": tool}


def _leave_backlog(caller: Caller, session: SessionHandle, before: Turn, turn: Turn) -> None:
    if before.delay_reason == changes.HELD_BACK and turn.status.final:
        FairShare(caller.tenant).withdraw(Ticket.of(session.session_id, turn))


def decide(caller: Caller, session: SessionHandle, turn_id: str, body: Answer) -> Turn:
    repository = caller.repository(session)
    decision = Decision(
        allow=body.decision == "allow",
        reason=body.reason,
        answers=body.answers or None,
        input=body.input,
        remember=body.remember,
    )
    caller.require_own(session, [existing(repository, turn_id)])
    # Anything more than a yes or a no directs the agent.
    if body.input is not None or body.answers or body.reason or body.remember:
        caller.require(Permission.POST, session)
    by = caller.actor(body.by)

    def change(queue: TurnQueue, turn: Turn) -> TurnQueue:
        after = changes.decide(
            queue, turn, body.tool_use_id, decision, by=by, operator=caller.operator
        )
        for new in after.turns[turn_id].approvals[len(turn.approvals) :]:
            outcome = "always_allowed" if decision.remember else "allowed"
            details = _described(session, turn)
            details |= {
                "user": by,
                "digest": audit.digest_of(new.input) if decision.allow else None,
            }
            entry.write(outcome if decision.allow else "denied", **details)
        return after

    with audit.Entry(caller, "decision") as entry:
        return repository.apply(change, turn_id)


def forget(caller: Caller, session: SessionHandle, tool: str) -> None:
    """Take back a `remember`."""
    repository = caller.repository(session)
    if tool not in (remembered := repository.ledger().remembered):
        detail = f"{tool[:64]!r} is not remembered. These are: {', '.join(remembered) or 'none'}."
        raise ProblemError(404, "tool_not_remembered", detail)
    audit.record(caller, "decision", "forgotten", session_id=session.session_id, tool=tool)
    repository.amend(lambda ledger: ledger.without_remembered([tool]))


def deliver(caller: Caller, session: SessionHandle, turn_id: str, body: ToolResult) -> Turn:
    """Give a turn the result of a client tool, or of a job."""
    if body.key:  # the model takes it for the output of the team's own tool
        caller.require(Permission.OPERATOR)
    repository, content = caller.repository(session), body.model_dump()["content"]
    turn = existing(repository, turn_id)
    caller.require_own(session, [turn])
    if json_bytes(content) > MAX_RESULT_BYTES:
        detail = (
            f"A result may be {MAX_RESULT_BYTES // 2**20} MiB at most. The turn is still waiting:"
            " send less, or put it in the workspace as a file and send its path."
        )
        raise ProblemError(413, "result_too_large", detail)
    result = jobs.result(content, body.is_error)
    if body.key:
        return repository.apply(jobs.answer, turn.turn_id, body.key, result)
    return repository.apply(changes.decide, turn.turn_id, str(body.tool_use_id), result)


def view(caller: Caller, session: SessionHandle, turn: Turn) -> TurnView:
    """A rating's comment is for operators, and for whoever wrote it. Readers get no metadata."""
    if caller.operator:
        return turn.view().but(ratings=turn.every_rating)
    own = [it for it in turn.every_rating if it.by == caller.user]
    metadata = {} if caller.only_reads(session) else turn.metadata
    return turn.view().but(feedback=next(iter(own), None), ratings=own, metadata=metadata)


def at_rest(repository: TurnReader, turn_id: str, seconds: float) -> Turn:
    """The turn, as soon as it is final or waiting, or as it is after `seconds`."""
    turn = existing(repository, turn_id)
    if turn.status.at_rest or not seconds:
        return turn
    for ledger in repository.poll(seconds):
        if turn_id in ledger.unfinished and ledger.waiting != turn_id:
            continue
        if (turn := existing(repository, turn_id)).status.at_rest:
            return turn
    return existing(repository, turn_id)


def existing(repository: TurnReader, turn_id: str) -> Turn:
    if turn := repository.turn(turn_id):
        logger.append_keys(turn_id=turn_id)
        return turn
    repository.records.verify()
    raise ProblemError(404, "turn_not_found", f"The session has no turn {turn_id[:64]!r}.")
