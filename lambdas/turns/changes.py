"""Everything that can happen to a turn. No I/O, and no idea of who is asking.

Each change takes the line and a turn, and gives the next line: its records, events and wake-up.
`TurnBook.apply` commits it. A change that comes too late leaves the line as it is.

| Change    | From            | To                          | Made by                 |
|-----------|-----------------|-----------------------------|-------------------------|
| accept    |                 | queued                      | api                     |
| start     | queued, running | running                     | worker                  |
| note      | running         | running                     | worker                  |
| join      | running         | running                     | worker                  |
| hand_over | running         | running                     | worker                  |
| wait      | running         | waiting                     | worker                  |
| finish    | running         | final                       | worker                  |
| decide    | waiting         | running                     | api                     |
| expire    | waiting         | running                     | dispatcher              |
| cancel    | unfinished      | cancelled, or running to it | api                     |
| stall     | queued, running | the same, or final          | dispatcher              |
| crash     | queued, running | the same, or failed         | dispatcher              |
| abandon   | queued, running | failed                      | dispatcher              |
| rewind    | final           | the same, and rewound       | api                     |
"""

from collections.abc import Collection
from typing import Any

from lambdas.turns import steering
from lambdas.turns.line import Line, RefusedError
from lambdas.turns.models import (
    Approval,
    Decision,
    Failure,
    Pending,
    Prompt,
    Turn,
    WhenBusy,
    epoch,
    text_of,
    timestamp,
)
from lambdas.turns.schema_check import require_fit
from lambdas.turns.states import Status

# They end in the same transaction as the turn that they steer.
MAX_STEERING = 20

# A cancel waits this long for a worker, which would close the turn's calls and count its cost.
_CANCEL_PATIENCE_SECONDS = 10
_UNANSWERED = Decision(allow=False, reason="Nobody answered the request in time.")
_IN_PROGRESS = (Status.QUEUED, Status.RUNNING)


def accept(
    line: Line,
    suffix: str,
    prompt: Prompt,
    correlation_id: str,
    *,
    limit: int,
    when_busy: WhenBusy = "queue",
) -> Line:
    """Add a turn to the end of the line. Its id is its number and `suffix`."""
    ledger = line.ledger
    if ledger.unfinished and when_busy == "reject":
        raise RefusedError("turn_unfinished", "The session is busy with another turn.")
    if len(ledger.unfinished) >= limit:
        detail = f"The session has {limit} unfinished turns already (max_queued_turns)."
        raise RefusedError("too_many_turns", detail)
    turn_id = f"{ledger.turns + 1:06d}-{suffix}"
    # Only text, and only so much, can be handed to a model in mid-turn.
    only_text = isinstance(prompt, str) or all(block["type"] == "text" for block in prompt)
    fits = when_busy == "steer" and only_text and steering.fits({turn_id: text_of(prompt)})
    can_steer = fits and not ledger.idle and len(ledger.steering) < MAX_STEERING
    # A worker of format 1 may still have this session, and would drop what it does not know.
    current = ledger.tail is not None
    turn = Turn(
        turn_id=turn_id,
        status=Status.QUEUED,
        created_at=timestamp(line.now),
        events_after=ledger.events,
        correlation_id=correlation_id,
        prompt=text_of(prompt),
        inline_prompt=current and isinstance(prompt, str),
        steering=current and can_steer,
    )
    return line.put(turn).waking()


def start(line: Line, turn: Turn, *, history_length: int) -> Line:
    """An invocation begins. It holds the lease, so this is when a session moves to format 2."""
    if turn.status not in _IN_PROGRESS or line.ledger.unfinished[0] != turn.turn_id:
        return line
    if turn.status is Status.QUEUED:
        # One that had joined another gets here only if that was abandoned.
        alone = {"steering": False, "joined": None}
        turn = turn.to(Status.RUNNING, line.now, history_length=history_length, **alone)
    turn = turn.but(
        invocations=turn.invocations + 1,
        working_since=line.now,
        stalled_since=None,
        delayed_until=None,
    )
    return line.noting(tail=line.ledger.tail or []).put(turn)


def note(line: Line, turn: Turn, **facts: Any) -> Line:
    """Keep something that a later invocation, or a caller, must know."""
    return line.put(turn.but(**facts)) if turn.status is Status.RUNNING else line


def join(line: Line, turn: Turn) -> Line:
    """Claim the steering turns before their prompts go to the model, so no cancel comes between."""
    if turn.status is Status.RUNNING and not turn.cancel_requested:
        for other in line.steering:
            line = line.put(other.but(joined=other.joined or turn.turn_id))
    return line


def hand_over(line: Line, turn: Turn, *, delay: float = 0, **facts: Any) -> Line:
    """The invocation is over and the turn is not. The next one comes after `delay`."""
    later = timestamp(line.now + delay) if delay and not turn.cancel_requested else None
    return note(line, turn, **facts, working_since=None, delayed_until=later)


def wait(
    line: Line,
    turn: Turn,
    pending: Pending,
    *,
    input_schema: dict[str, Any] | None = None,
    heard: Collection[str] = (),
    **facts: Any,
) -> Line:
    """`heard` names the steering turns whose prompts the transcript holds."""
    if turn.status is not Status.RUNNING or turn.cancel_requested:
        return hand_over(line, turn, **facts)
    turn = _saved(turn, facts).to(Status.WAITING, pending=pending, input_schema=input_schema)
    return _unsteered(line.put(turn), turn, heard)


def finish(
    line: Line, turn: Turn, status: Status, *, heard: Collection[str] = (), **facts: Any
) -> Line:
    """The steering turns that were `heard` end as this one does, at no cost of their own."""
    if turn.status is not Status.RUNNING:
        return line
    turn = _saved(turn, facts).to(status, line.now)
    line = _unsteered(line.put(turn), turn, heard)
    outcome = {name: getattr(turn, name) for name in ("result", "structured_output", "error")}
    for other in line.steering:
        if other.joined == turn.turn_id:
            line = line.put(other.to(status, line.now, **outcome))
    return line


def decide(
    line: Line,
    turn: Turn,
    tool_use_id: str,
    decision: Decision,
    *,
    by: str | None = None,
    operator: bool = True,
    remember: bool = False,
) -> Line:
    """Answer the pending call. The same answer again changes nothing."""
    if earlier := turn.decisions.get(tool_use_id):
        _require_same(earlier, decision)
        return line.waking()
    pending = turn.pending
    if pending is None or pending.tool_use_id != tool_use_id:
        raise RefusedError("not_pending", "The turn is not waiting on that tool_use_id.")
    if pending.approvers == "operator" and not operator:
        raise RefusedError("operator_required", "Only an operator may decide this call.")
    _require_apt(pending, decision, remember)
    if decision.input is not None and turn.input_schema is not None:
        require_fit(decision.input, turn.input_schema)
    if decision.digest is None:
        audit = Approval(
            tool_use_id=tool_use_id,
            tool_name=pending.tool_name,
            input=pending.input if decision.input is None else decision.input,
            decision="allow" if decision.allow else "deny",
            reason=decision.reason,
            by=by,
            at=timestamp(line.now),
        )
        turn = turn.but(approvals=[*turn.approvals, audit])
    if remember:
        line = line.noting(remembered=sorted({*line.ledger.remembered, pending.tool_name}))
    decisions = {**turn.decisions, tool_use_id: decision}
    return line.put(turn.to(Status.RUNNING, line.now, decisions=decisions)).waking()


def expire(line: Line, turn: Turn) -> Line:
    """Deny a call that has waited too long."""
    if turn.pending and epoch(turn.pending.expires_at) <= line.now:
        return decide(line, turn, turn.pending.tool_use_id, _UNANSWERED)
    return line


def cancel(line: Line, turn: Turn) -> Line:
    """A turn that has reached the model is cancelled by a worker, which closes its calls."""
    if turn.status.final:
        return line.waking()
    turn = turn.but(cancel_requested=True, delayed_until=None)
    if turn.status is Status.QUEUED and not turn.joined:
        turn = turn.to(Status.CANCELLED, line.now)
    elif turn.status is Status.WAITING:
        turn = turn.to(Status.RUNNING, line.now)
    return line.put(turn).waking()


def stall(line: Line, turn: Turn, reason: str, *, patience: float) -> Line:
    """No worker could take the turn up. That is no attempt: back off, for `patience` seconds."""
    if turn.status not in _IN_PROGRESS or turn.working_since:
        return line
    since = turn.stalled_since or line.now
    waited = line.now - since
    if turn.cancel_requested and waited >= min(_CANCEL_PATIENCE_SECONDS, patience):
        return line.put(turn.to(Status.CANCELLED, line.now))
    if waited >= patience:
        message = f"No worker could start for {waited:.0f} seconds. {reason}"
        return abandon(line, turn, Failure(code="worker_unavailable", message=message))
    later = timestamp(line.now + min(max(waited / 2, 1), 60))
    return line.put(turn.but(stalled_since=since, delayed_until=later))


def crash(line: Line, turn: Turn, reason: str, *, seconds: float, limit: int) -> Line:
    """An invocation died. After `limit` of them, the turn is doomed."""
    if turn.status not in _IN_PROGRESS:
        return line
    turn = turn.but(active_seconds=round(turn.active_seconds + seconds, 3), working_since=None)
    if turn.doomed:
        return abandon(line, turn, turn.doomed)
    turn = turn.but(failed_attempts=turn.failed_attempts + 1)
    if turn.failed_attempts < limit:
        delay = min(2 ** (turn.failed_attempts - 1) - 1, 30)
        return line.put(turn.but(delayed_until=timestamp(line.now + delay) if delay else None))
    message = f"Gave up after {turn.failed_attempts} attempts. {reason}"
    failure = Failure(code="worker_crashed", message=message)
    if turn.status is Status.QUEUED:  # it spent nothing that is left to count
        return abandon(line, turn, failure)
    return line.put(turn.but(doomed=failure))


def abandon(line: Line, turn: Turn, failure: Failure) -> Line:
    """Fail a turn without a worker. A turn that had joined it finds out when its own time comes."""
    if turn.status not in _IN_PROGRESS:
        return line
    return line.put(turn.to(Status.FAILED, line.now, error=failure, working_since=None))


def rewind(line: Line, turn: Turn) -> Line:
    """Mark this turn and every later one, all of which must be in `line`. Their cost stays."""
    if line.ledger.unfinished:
        raise RefusedError("turn_unfinished", "Wait for the session's turns, or cancel them.")
    for each in sorted(line.turns.values(), key=lambda it: it.number):
        if each.number >= turn.number:
            line = line.put(each.but(rewound=True))
    return line


def due(turn: Turn, now: float) -> float:
    """When the dispatcher should next look at the first turn in the line."""
    moment = turn.pending.expires_at if turn.pending else turn.delayed_until
    return now if moment is None else epoch(moment)


def _saved(turn: Turn, facts: dict[str, Any]) -> Turn:
    """The invocation has stored its transcript, which now holds the client tools' results."""
    decisions = {call: it.but(content=None) for call, it in turn.decisions.items()}
    return turn.but(**facts, decisions=decisions, working_since=None)


def _unsteered(line: Line, host: Turn, heard: Collection[str]) -> Line:
    """A steering turn that the model has not heard runs as a queued one would."""
    for other in line.steering:
        if other.joined in (None, host.turn_id) and other.turn_id not in heard:
            plain = other.but(steering=False, joined=None)
            cancelled = plain.cancel_requested
            line = line.put(plain.to(Status.CANCELLED, line.now) if cancelled else plain)
    return line


def _require_same(earlier: Decision, decision: Decision) -> None:
    if decision.digest and not earlier.allow:
        detail = f"The result came too late, and the model was told so. {earlier.reason or ''}"
        raise RefusedError("not_pending", detail.strip())
    if earlier.digest != decision.digest:
        raise RefusedError("already_decided", "That call already has another result.")
    if earlier.allow != decision.allow:
        detail = f"That call was already {'allowed' if earlier.allow else 'denied'}."
        raise RefusedError("already_decided", detail)
    if earlier.input != decision.input:
        raise RefusedError("already_decided", "That call was already allowed, with another input.")


def _require_apt(pending: Pending, decision: Decision, remember: bool) -> None:
    fault = None
    if decision.digest and pending.kind != "client_tool":
        fault = f"The turn waits for a decision on {pending.tool_name}, not for a result."
    elif decision.allow and not decision.digest and pending.kind == "client_tool":
        fault = f"{pending.tool_name} is a client tool: send its result, or deny it."
    elif decision.allow and not decision.answers and pending.kind == "question":
        fault = "answers: A question needs its answers."
    elif remember or decision.input is not None:
        edits_an_approval = decision.allow and pending.kind == "approval"
        fault = None if edits_an_approval else "input and remember go with allowing a tool."
    if fault:
        raise RefusedError("invalid_request", fault)
