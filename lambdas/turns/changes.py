"""Everything that can happen to a turn. No I/O.

Each change takes the queue and a turn, and returns the next queue: its records, events and wake-up.
`TurnRepository.apply` commits it. A change that comes too late leaves the queue as it is.

| Change    | From            | To                          | Made by                 |
|-----------|-----------------|-----------------------------|-------------------------|
| accept    |                 | queued                      | api                     |
| start     | queued, running | running                     | worker                  |
| release   | running         | running                     | worker                  |
| join      | running         | running                     | worker                  |
| hand_over | running         | running                     | worker                  |
| wait      | running         | waiting                     | worker                  |
| finish    | running         | final                       | worker                  |
| decide    | waiting         | running                     | api                     |
| expire    | waiting         | running                     | dispatcher              |
| hold_back | queued, running | the same                    | dispatcher              |
| cancel    | unfinished      | cancelled, or running to it | api                     |
| stall     | queued, running | the same, or final          | dispatcher              |
| crash     | queued, running | the same, or failed         | dispatcher              |
| abandon   | queued, running | failed                      | dispatcher              |
| discard   | unfinished      | cancelled                   | api                     |
| rate      | final           | the same                    | api                     |
| rewind    | final           | the same, and rewound       | api                     |

`jobs.py` has the two changes that only a turn with a job undergoes.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from lambdas.runtime.times import epoch, timestamp
from lambdas.turns import jobs
from lambdas.turns.models import (
    Approval,
    Decision,
    Failure,
    Feedback,
    IdleInterval,
    Pending,
    Posting,
    Turn,
    Usage,
    text_of,
    without_content,
)
from lambdas.turns.queue import RefusedError, TurnQueue
from lambdas.turns.schema_check import require_fit
from lambdas.turns.states import Status
from lambdas.turns.transcript import steering

# They end in the same transaction as the turn that they steer.
MAX_STEERING = 20
MAX_PAUSES = 50
HELD_BACK = "tenant_busy"

# A cancel waits this long for a worker, which would close the turn's calls and count its cost.
_CANCEL_PATIENCE_SECONDS = 10
_UNANSWERED = Decision(allow=False, reason="Nobody answered the request in time.")
_IN_PROGRESS = (Status.QUEUED, Status.RUNNING)


class Progress(TypedDict, total=False):
    """The fields of a `Turn` that a worker records when its invocation ends."""

    cost_usd: float
    usage: Usage
    unlisted_usd: float
    unlisted_usage: Usage
    active_seconds: float
    failed_attempts: int
    throttled_since: float | None
    released_calls: list[str]
    job_results: dict[str, Decision]
    warnings: list[Failure]
    version: str | None
    model: str | None
    result: str
    structured_output: Any
    error: Failure


def accept(queue: TurnQueue, suffix: str, posting: Posting, *, limit: int) -> TurnQueue:
    """Add a turn to the end of the queue. Its id is its number and `suffix`."""
    ledger, prompt, when_busy = queue.ledger, posting.prompt, posting.when_busy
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
    turn = Turn(
        turn_id=turn_id,
        status=Status.QUEUED,
        created_at=timestamp(queue.now),
        events_after=ledger.events,
        correlation_id=posting.correlation_id,
        prompt=text_of(prompt),
        posted_by=posting.posted_by,
        metadata=posting.metadata or {},
        schedule_id=posting.schedule_id,
        traceparent=posting.traceparent,
        inline_prompt=isinstance(prompt, str),
        steering=can_steer,
    )
    return queue.put(turn).waking()


def start(
    queue: TurnQueue, turn: Turn, *, history_length: int, version: str | None = None
) -> TurnQueue:
    """An invocation begins."""
    if turn.status not in _IN_PROGRESS or queue.ledger.unfinished[0] != turn.turn_id:
        return queue
    if turn.status is Status.QUEUED:
        # One that had joined another gets here only if that was abandoned.
        alone = {"steering": False, "joined": None}
        turn = turn.to(Status.RUNNING, queue.now, history_length=history_length, **alone)
    turn = turn.delayed(None).but(
        invocations=turn.invocations + 1,
        working_since=queue.now,
        stalled_since=None,
        pauses=[it if it.until else it.but(until=queue.now) for it in turn.pauses],
        version=version or turn.version,
    )
    return queue.put(turn)


def release(queue: TurnQueue, turn: Turn, call_id: str) -> TurnQueue:
    """A deferred call is about to run. A cancel that came first prevents that."""
    if turn.status is not Status.RUNNING or turn.cancel_requested or call_id in turn.released_calls:
        return queue
    return queue.put(turn.but(released_calls=[*turn.released_calls, call_id]))


def join(queue: TurnQueue, turn: Turn) -> TurnQueue:
    """Claim the steering turns before their prompts go to the model, so no cancel comes between.

    Another member's would be carried out with this poster's connections, so it waits its turn.
    """
    if turn.status is Status.RUNNING and not turn.cancel_requested:
        for other in queue.steering:
            if queue.ledger.has_members and other.posted_by != turn.posted_by:
                queue = queue.put(other.but(steering=False, joined=None))
            else:
                queue = queue.put(other.but(joined=other.joined or turn.turn_id))
    return queue


def hand_over(
    queue: TurnQueue,
    turn: Turn,
    *,
    delay: float = 0,
    reason: str = "model_throttled",
    **progress: Unpack[Progress],
) -> TurnQueue:
    """The invocation is over and the turn is not. The next one comes after `delay`."""
    later = queue.now + delay if delay and not turn.cancel_requested else None
    paused = _paused(turn.but(**progress), reason if later else "hand_over", queue.now)
    return queue.put(paused.delayed(later, reason)) if turn.status is Status.RUNNING else queue


def wait(
    queue: TurnQueue,
    turn: Turn,
    pending: Pending,
    *,
    input_schema: dict[str, Any] | None = None,
    heard: Collection[str] = (),
    **progress: Unpack[Progress],
) -> TurnQueue:
    """`heard` names the steering turns whose prompts the transcript holds."""
    answered = pending.key in turn.job_results  # the callback came before the turn could wait
    if turn.status is not Status.RUNNING or turn.cancel_requested or answered:
        return hand_over(queue, turn, **progress)
    turn = _saved(turn, progress).to(Status.WAITING, pending=pending, input_schema=input_schema)
    return _requeue_unheard(queue.put(turn), turn, heard)


def finish(
    queue: TurnQueue,
    turn: Turn,
    status: Status,
    *,
    heard: Collection[str] = (),
    **progress: Unpack[Progress],
) -> TurnQueue:
    """The steering turns that were `heard` end as this one does, at no cost of their own."""
    if turn.status is not Status.RUNNING:
        return queue
    turn = _saved(turn, progress).to(status, queue.now)
    queue = _requeue_unheard(queue.put(turn), turn, heard)
    shared = "result", "structured_output", "error", "version", "model"
    outcome = {name: getattr(turn, name) for name in shared}
    for other in queue.steering:
        if other.joined == turn.turn_id:
            queue = queue.put(other.to(status, queue.now, **outcome))
    return queue


def decide(
    queue: TurnQueue,
    turn: Turn,
    tool_use_id: str,
    decision: Decision,
    *,
    by: str | None = None,
    operator: bool = False,
) -> TurnQueue:
    """Answer the pending call. The same answer again changes nothing."""
    if earlier := turn.decisions.get(tool_use_id):
        _require_same(earlier, decision)
        return queue.waking()
    pending = turn.pending
    if pending is None or pending.tool_use_id != tool_use_id:
        raise RefusedError("not_pending", "The turn is not waiting on that tool_use_id.")
    # The dispatcher may be late with the timeout, as after an outage.
    if decision is not _UNANSWERED and epoch(pending.expires_at) <= queue.now:
        raise RefusedError("not_pending", f"The request expired at {pending.expires_at}.")
    if pending.approvers == "operator" and not operator:
        raise RefusedError("operator_required", "Only an operator may decide this call.")
    if decision.remember and queue.ledger.has_members and not operator:
        detail = "`remember` would allow other members' calls too, so only an operator may."
        raise RefusedError("operator_required", detail)
    _require_right_kind(pending, decision)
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
            at=timestamp(queue.now),
        )
        turn = turn.but(approvals=[*turn.approvals, audit])
    if decision.remember:
        ledger, tool = queue.ledger.without_remembered([pending.tool_name]), [pending.tool_name]
        queue = queue.with_ledger(
            remembered=sorted(ledger.remembered + tool),
            remembered_by_user=ledger.remembered_by_user + ([] if operator else tool),
        )
    decisions = {**turn.decisions, tool_use_id: decision}
    return queue.put(turn.to(Status.RUNNING, queue.now, decisions=decisions)).waking()


def expire(queue: TurnQueue, turn: Turn) -> TurnQueue:
    """End a wait that has reached its timeout."""
    if not turn.pending or epoch(turn.pending.expires_at) > queue.now:
        return queue
    if turn.pending.key:
        return jobs.answer(queue, turn, turn.pending.key, jobs.TIMED_OUT)
    return decide(queue, turn, turn.pending.tool_use_id, _UNANSWERED, operator=True)


def hold_back(queue: TurnQueue, turn: Turn) -> TurnQueue:
    """Show that the turn waits for a place in its tenant's share, which has no known end."""
    if turn.status not in _IN_PROGRESS:
        return queue
    # Time in the backlog must not count towards max_throttled_seconds.
    return queue.put(turn.but(delayed_until=None, delay_reason=HELD_BACK, throttled_since=None))


def cancel(
    queue: TurnQueue, turn: Turn, *, with_all: bool = False, while_pending: str | None = None
) -> TurnQueue:
    """A turn that has reached the model is cancelled by a worker, which closes its calls.

    `with_all` says that the caller is about to cancel the turns in front of this one too. With
    `while_pending`, the turn must still wait on that call.
    """
    if while_pending is not None and while_pending != (turn.pending and turn.pending.tool_use_id):
        if turn.cancel_requested and while_pending not in turn.decisions:  # a repeat
            return queue.waking()
        raise RefusedError("not_pending", "The turn is not waiting on that tool_use_id.")
    if turn.status.final:
        return queue.waking()
    ledger = queue.ledger
    if turn.joined in ledger.unfinished and turn.joined != ledger.cancelling and not with_all:
        detail = f"The model was given this prompt during turn {turn.joined}. Cancel that turn."
        raise RefusedError("turn_joined", detail)
    turn = turn.but(cancel_requested=True).delayed(None)
    if turn.status is Status.QUEUED and not turn.joined:
        turn = turn.to(Status.CANCELLED, queue.now)
    elif turn.status is Status.WAITING:
        turn = turn.to(Status.RUNNING, queue.now)
    return queue.put(turn).waking()


def stall(queue: TurnQueue, turn: Turn, reason: str, *, patience: float) -> TurnQueue:
    """No worker could start. That uses no attempt: back off, for up to `patience` seconds."""
    if turn.status not in _IN_PROGRESS or turn.working_since:
        return queue
    since = turn.stalled_since or queue.now
    waited = queue.now - since
    if turn.cancel_requested and waited >= min(_CANCEL_PATIENCE_SECONDS, patience):
        return queue.put(turn.to(Status.CANCELLED, queue.now))
    if waited >= patience:
        message = f"No worker could start for {waited:.0f} seconds. {reason}"
        return abandon(queue, turn, Failure(code="worker_unavailable", message=message))
    later = queue.now + min(max(waited / 2, 1), 60)
    return queue.put(turn.but(stalled_since=since).delayed(later, "worker_unavailable"))


def crash(
    queue: TurnQueue, turn: Turn, reason: str, *, invocation: int, seconds: float, limit: int
) -> TurnQueue:
    """The invocation of that number died. After `limit` crashes, the turn fails."""
    recorded_its_outcome = turn.invocations == invocation and turn.working_since is None
    if turn.status not in _IN_PROGRESS or recorded_its_outcome:
        return queue
    turn = turn.but(active_seconds=round(turn.active_seconds + seconds, 3))
    turn = _paused(turn, "worker_crashed", queue.now)
    if turn.doomed:
        return abandon(queue, turn, turn.doomed)
    turn = turn.but(failed_attempts=turn.failed_attempts + 1)
    if turn.failed_attempts < limit:
        delay = min(2 ** (turn.failed_attempts - 1) - 1, 30)
        return queue.put(turn.delayed(queue.now + delay if delay else None, "worker_crashed"))
    message = f"Gave up after {turn.failed_attempts} attempts. {reason}"
    failure = Failure(code="worker_crashed", message=message)
    if turn.status is Status.QUEUED:  # it spent nothing that is left to count
        return abandon(queue, turn, failure)
    return queue.put(turn.but(doomed=failure))


def abandon(queue: TurnQueue, turn: Turn, failure: Failure) -> TurnQueue:
    """Fail a turn without a worker. A steering turn that had joined it runs later, by itself."""
    if turn.status not in _IN_PROGRESS:
        return queue
    return queue.put(turn.to(Status.FAILED, queue.now, error=failure, working_since=None))


def discard(queue: TurnQueue, turn: Turn) -> TurnQueue:
    """Cancel a turn of a deleted session, without a worker.

    `working_since` stays, and tells a worker that was cut off to count its own cost.
    """
    if turn.status.final:
        return queue
    running = turn.to(Status.RUNNING, queue.now) if turn.status is Status.WAITING else turn
    return queue.put(running.to(Status.CANCELLED, queue.now, cancel_requested=True))


def rate(queue: TurnQueue, turn: Turn, by: str | None, feedback: Feedback | None) -> TurnQueue:
    """Set or remove one person's feedback."""
    if not turn.status.final:
        raise RefusedError("turn_unfinished", "A turn can be rated once it has ended.")
    by_person = {it.by: it for it in turn.every_rating} | {by: feedback}
    ratings = [it for it in by_person.values() if it]
    first = by_person.get(queue.ledger.user) or next(iter(ratings), None)
    return queue.put(turn.but(feedback=first, ratings=ratings if len(ratings) > 1 else []))


def rewind(queue: TurnQueue, turn: Turn) -> TurnQueue:
    """Mark this turn and every later one, all of which must be in `queue`. Their cost stays."""
    if queue.ledger.unfinished:
        raise RefusedError("turn_unfinished", "Wait for the session's turns, or cancel them.")
    for each in sorted(queue.turns.values(), key=lambda it: it.number):
        if each.number >= turn.number:
            # Nobody is asked about a remembered tool, so it was remembered here or later.
            asked = [it.tool_name for it in each.approvals]
            queue = replace(queue, ledger=queue.ledger.without_remembered(asked))
            queue = queue.put(each.but(rewound=True))
    return replace_sandbox(queue, turn)


def replace_sandbox(queue: TurnQueue, _turn: Turn) -> TurnQueue:
    """The next command gets a disk that no earlier one has touched."""
    return replace(queue, ledger=queue.ledger.but(sandboxes=queue.ledger.sandboxes + 1))


def require_seen(turn_ids: Iterable[str], last_turn: str | None) -> None:
    """Refuse to cancel or undo these turns, if any came after the caller's `last_turn`."""
    if last_turn is not None and (newest := max(turn_ids, default="")) > last_turn:
        detail = f"The session has a turn that you had not seen, {newest}, so nothing was changed."
        raise RefusedError("session_changed", detail)


def due(turn: Turn, now: float) -> float:
    """When the dispatcher should next look at the first turn in the queue."""
    if pending := turn.pending:
        return min(epoch(pending.expires_at), epoch(pending.check_at or pending.expires_at))
    return now if turn.delayed_until is None else epoch(turn.delayed_until)


def _paused(turn: Turn, reason: str, now: float) -> Turn:
    """Its invocation is over. One that never started belongs to the pause before it."""
    pauses = (
        [*turn.pauses, IdleInterval(reason=reason, at=now)] if turn.working_since else turn.pauses
    )
    return turn.but(working_since=None, pauses=pauses[:MAX_PAUSES])


def _saved(turn: Turn, progress: Progress) -> Turn:
    """The invocation has stored its transcript, which now holds the client tools' results."""
    return turn.but(**progress, decisions=without_content(turn.decisions), working_since=None)


def _requeue_unheard(queue: TurnQueue, host: Turn, heard: Collection[str]) -> TurnQueue:
    """A steering turn that the model has not heard runs as a queued one would."""
    for other in queue.steering:
        if other.joined in (None, host.turn_id) and other.turn_id not in heard:
            plain = other.but(steering=False, joined=None)
            cancelled = plain.cancel_requested
            queue = queue.put(plain.to(Status.CANCELLED, queue.now) if cancelled else plain)
    return queue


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
    if earlier.answers != decision.answers:
        raise RefusedError("already_decided", "That question already has other answers.")
    if earlier.remember != decision.remember:
        detail = f"That call was already allowed, {'with' if earlier.remember else 'without'}"
        raise RefusedError("already_decided", f"{detail} `remember`.")
    if decision.reason not in (None, earlier.reason):
        raise RefusedError("already_decided", "That call was already decided, with another reason.")


def _require_right_kind(pending: Pending, decision: Decision) -> None:
    fault = None
    if pending.kind == "job":
        fault = "The turn waits for a job: send its result with its key, or cancel the turn."
    elif decision.digest and pending.kind != "client_tool":
        fault = f"The turn waits for a decision on {pending.tool_name}, not for a result."
    elif decision.allow and not decision.digest and pending.kind == "client_tool":
        fault = f"{pending.tool_name} is a client tool: send its result, or deny it."
    elif decision.allow and not decision.answers and pending.kind == "question":
        fault = "answers: A question needs its answers."
    elif decision.answers and not (decision.allow and pending.kind == "question"):
        fault = "answers: They go with allowing a question."
    elif decision.remember or decision.input is not None:
        edits_an_approval = decision.allow and pending.kind == "approval"
        fault = None if edits_an_approval else "input and remember go with allowing a tool."
    if fault:
        raise RefusedError("invalid_request", fault)
