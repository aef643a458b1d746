"""A tool's request for a later turn in its own session.

A worker's credentials reach neither schedules nor EventBridge Scheduler. So it stores the request
with the session, and in the same transaction names it in the outbox. The notifier passes that on to
the scheduler function, which makes the schedule: see `lambdas.service.follow_ups`.
"""

import hashlib
import threading
import time
from datetime import datetime, timedelta

from lambdas.runtime.settings import Limits
from lambdas.tenants import outbox
from lambdas.turns.models import Stored, Turn
from store_adapter import Put, Records

MAX_PENDING = 10
"""In one session."""
MAX_CHAINED = 50
"""All that follow from one turn that was not itself a follow-up, directly or through others."""
MAX_PROMPT_CHARACTERS = 8000
MAX_AHEAD = timedelta(days=365)

_PREFIX = "follow-up/"
# One that has still not run after this long has lost its schedule, as a restored session's has.
_OVERDUE_SECONDS = 24 * 3600
_ONE_AT_A_TIME = threading.Lock()  # parallel calls must not all take the last place


class FollowUpError(ValueError):
    """The follow-up was not arranged. The message says why, in words that suit the model."""


class FollowUp(Stored):
    turn_id: str
    chain: str
    """The turn that began its chain."""
    at: float
    prompt: str | None = None
    """None once it has run or was deleted. The record stays, so that its key is used only once."""


def arrange(
    records: Records,
    tenant: str,
    session_id: str,
    turn: Turn,
    *,
    key: str,
    prompt: str,
    at: datetime,
) -> str:
    """Gives the id of the schedule, which appears a moment later. A repeat gives the same id."""
    schedule_id = hashlib.sha256(f"{session_id} {key}".encode()).hexdigest()[:16]
    with _ONE_AT_A_TIME:
        found = records.scan(_PREFIX)
        made = {it.name.removeprefix(_PREFIX): FollowUp(**it.value) for it in found}
        if schedule_id not in made:
            _check_request(prompt, at)
            chain = _checked_chain(made, turn)
            record = FollowUp(turn_id=turn.turn_id, chain=chain, at=at.timestamp(), prompt=prompt)
            request = outbox.FollowUpRequest(
                tenant=tenant, session_id=session_id, schedule_id=schedule_id
            )
            records.commit(Put(_PREFIX + schedule_id, record.stored()), also=[request.action()])
    return schedule_id


def pending(records: Records, schedule_id: str) -> FollowUp | None:
    record = records.get(_PREFIX + schedule_id)
    return FollowUp(**record.value) if record and record.value.get("prompt") else None


def all_pending(records: Records) -> dict[str, FollowUp]:
    """By the ids of their schedules."""
    found = (it for it in records.scan(_PREFIX) if it.value.get("prompt"))
    return {it.name.removeprefix(_PREFIX): FollowUp(**it.value) for it in found}


def finish(records: Records, schedule_id: str) -> None:
    """Free its place in the session. Safe to repeat."""
    if follow_up := pending(records, schedule_id):
        records.commit(Put(_PREFIX + schedule_id, follow_up.but(prompt=None).stored()), touch=False)


def _check_request(prompt: object, at: object) -> None:
    if not isinstance(prompt, str) or not prompt.strip() or len(prompt) > MAX_PROMPT_CHARACTERS:
        raise FollowUpError(
            f"A follow-up's prompt is text of 1 to {MAX_PROMPT_CHARACTERS:,} characters."
        )
    if not isinstance(at, datetime) or at.utcoffset() is None:
        raise FollowUpError("A follow-up's time must be a datetime with a time zone.")
    ttl, ahead = Limits.read().ttl, at.timestamp() - time.time()
    if ttl and ahead >= ttl.total_seconds():
        days = ttl / timedelta(days=1)
        raise FollowUpError(f"An idle session expires after {days:g} days. Choose an earlier time.")
    if ahead > MAX_AHEAD.total_seconds():
        raise FollowUpError(f"A follow-up can be {MAX_AHEAD.days} days ahead at most.")


def _checked_chain(made: dict[str, FollowUp], turn: Turn) -> str:
    """The chain that a new follow-up of `turn` joins, if the caps leave room for it."""
    overdue, cause = time.time() - _OVERDUE_SECONDS, made.get(turn.schedule_id or "")
    waiting = [it for it in made.values() if it.prompt and it.at > overdue and it is not cause]
    if len(waiting) >= MAX_PENDING:
        raise FollowUpError(
            f"This session has {MAX_PENDING} follow-ups pending, which is the limit."
        )
    chain = cause.chain if cause else turn.turn_id
    if sum(it.chain == chain for it in made.values()) >= MAX_CHAINED:
        raise FollowUpError(
            f"{MAX_CHAINED} follow-ups have come from one message, which is the limit. A new"
            " message from the user can start more."
        )
    return chain
