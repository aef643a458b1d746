"""Posting a turn: after the session's others, or in place of one."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.telemetry import count, logger
from lambdas.service import turns
from lambdas.service.access.caller import Caller, digest
from lambdas.service.budget import require_budget
from lambdas.service.history import rewinding
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import NewTurn
from lambdas.turns import layout
from lambdas.turns.models import Posting, Turn
from store_adapter import SessionHandle


def post(
    caller: Caller,
    session: SessionHandle,
    body: NewTurn,
    key: str | None,
    schedule_id: str | None = None,
) -> Turn:
    repository, prompt = caller.repository(session), body.model_dump(exclude_none=True)["prompt"]
    posting = Posting(
        prompt,
        caller.correlation_id,
        when_busy=body.when_busy,
        key=caller.turn_key(session, key),
        digest=digest(prompt, *filter(None, [body.replaces, body.metadata])),
        last_turn=body.last_turn,
        posted_by=caller.user,
        schedule_id=schedule_id,
        traceparent=caller.traceparent,
        metadata=body.metadata,
    )
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(repository.read_ahead)
        require_budget(caller.tenant, is_repeat=lambda: repository.repeat_of(posting))
    reading.result()
    if body.replaces is None:
        turn, new = repository.accept(
            posting,
            limit=Limits.read().max_queued_turns,
            before_cancelling=partial(turns.before_cancelling, caller, session),
        )
    elif repeated := repository.repeat_of(posting):
        turn, new = repeated, False
    else:
        turn, new = _replace(caller, session, body.replaces, posting), True
    logger.append_keys(turn_id=turn.turn_id)
    count(Metric.TURNS_ACCEPTED, int(new))
    if new and repository.user:
        session.records.relist(layout.user_group(repository.user))
    return turn


def _replace(caller: Caller, session: SessionHandle, turn_id: str, posting: Posting) -> Turn:
    """Whatever could refuse the rewind is checked before any turn is cancelled for it."""
    if posting.when_busy == "interrupt":
        undone = rewinding.undone_by(caller, session, turn_id, posting.last_turn)
        unfinished = [turn for turn in undone if not turn.status.final]
        rewinding.require_possible(caller, session, undone, but_for=unfinished)
        turns.cancel_all(caller, session, unfinished)
        turns.wait_for((session, it) for it in unfinished)
    elif caller.repository(session).ledger().unfinished:
        detail = "Wait for the session's turns, or cancel them with when_busy=interrupt."
        raise ProblemError(409, "turn_unfinished", detail)
    return rewinding.replace(caller, session, turn_id, posting)
