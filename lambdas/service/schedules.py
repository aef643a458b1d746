"""Making a schedule, and starting its turn as its tenant's own request would."""

import hashlib
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from lambdas.runtime.json_text import to_readable_json
from lambdas.runtime.metrics import Metric
from lambdas.runtime.telemetry import count, logger
from lambdas.runtime.times import timestamp
from lambdas.service import audit, follow_ups, posting, problems, sessions
from lambdas.service.access.caller import Caller, digest
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import (
    UUID,
    Metadata,
    Name,
    NewSession,
    NewTurn,
    PromptField,
    Request,
)
from lambdas.tenants.schedules import (
    MAX_SCHEDULES,
    LastRun,
    Schedule,
    TooManySchedulesError,
    timing,
)
from lambdas.tenants.schedules.store import Schedules
from lambdas.turns.models import Failure, Model, Prompt
from store_adapter import SessionHandle, random_id

# A schedule is one DynamoDB item.
MAX_PROMPT_BYTES = 64 * 1024
_PROFILE = ("agent", "user", "metadata")
# Errors that may be gone by the next delivery of a slot.
_TRANSIENT = {"conflict", "internal_error", "misconfigured", "session_busy", "store_unavailable"}
_GONE = {"session_not_found", "follow_up_withdrawn"}


class BusyError(ProblemError):
    """A one-off has only one slot, so it waits for room and is not recorded as refused."""


def _cron(cron: str) -> str:
    timing.cron_expression(cron)
    timing.check_steps(cron)
    return " ".join(cron.split())


def _short(prompt: object) -> object:
    if len(to_readable_json(prompt).encode()) > MAX_PROMPT_BYTES:
        raise ValueError(f"Should be {MAX_PROMPT_BYTES // 1024} KiB of JSON at most")
    return prompt


def _zone(name: str) -> str:
    return timing.zone(name).key


class NewSchedule(Request):
    """Give `cron`, in five fields, or `at`, for one run. An `at` with no offset is in `timezone`.

    Each turn starts a new session, unless `session_id` names one to go on with.
    """

    cron: Annotated[str, Field(max_length=200), AfterValidator(_cron)] | None = None
    at: Annotated[str, Field(max_length=40)] | None = None
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    prompt: Annotated[PromptField, AfterValidator(_short)]
    agent: Name | None = None
    user: Name | None = None
    metadata: Metadata | None = None
    session_id: Annotated[str, Field(pattern=UUID)] | None = None

    @model_validator(mode="after")
    def _has_one_time(self) -> Self:
        if (self.cron is None) == (self.at is None):
            raise ValueError("Give either cron or at")
        return self


class Pause(Request):
    paused: bool


class ScheduleView(Model):
    """`next_at` is null while it is paused or its session is deleted, and after its `at`.

    A follow-up has `arranged_by_turn`, the turn whose tool asked for it.
    """

    schedule_id: str
    cron: str | None
    at: str | None
    timezone: str
    prompt: Prompt
    agent: str
    user: str | None
    metadata: dict[str, Any]
    session_id: str | None
    arranged_by_turn: str | None
    paused: bool
    next_at: str | None
    last_run: LastRun | None


def view(caller: Caller, schedule: Schedule) -> ScheduleView:
    due = schedule.next_after(datetime.now(UTC))
    if due and schedule.session_id and not caller.sessions.find(schedule.session_id):
        due = None
    return ScheduleView(**dict(schedule), next_at=timestamp(due.timestamp()) if due else None)


def create(caller: Caller, body: NewSchedule, key: str | None) -> Schedule:
    schedules, origin = Schedules(caller.tenant), digest(body.model_dump())
    schedule_id = hashlib.sha256(ascii(key).encode()).hexdigest()[:16] if key else random_id()
    stored, now = schedules.get(schedule_id) if key else None, datetime.now(UTC)
    if stored is None:
        new = _checked(caller, body, schedule_id, origin, now)
        with recorded(caller, new, "created"):
            try:
                stored = schedules.create(new, now)
            except TooManySchedulesError:
                detail = (
                    f"A tenant may have {MAX_SCHEDULES} schedules that are yet to run. Delete one."
                )
                raise ProblemError(409, "too_many_schedules", detail) from None
    if stored.digest != origin:
        raise problems.key_reused()
    return stored


def recorded(caller: Caller, schedule: Schedule, outcome: str) -> AbstractContextManager[None]:
    people = [schedule.user] if schedule.user else []
    return audit.recorded(
        caller,
        "schedule",
        outcome,
        target=schedule.schedule_id,
        session_id=schedule.session_id,
        people=people,
    )


def run(caller: Caller, schedule: Schedule, at: str, occasion: str) -> LastRun:
    """Start one turn for each `occasion`, or record why not. A transient error is raised."""
    if schedule.arranged_by_turn and schedule.last_run:
        follow_ups.finish(caller, schedule)
        return schedule.last_run
    key, session_id = f"{schedule.entry}/{occasion}", schedule.session_id
    try:
        if session_id:
            turn_id: str | None = _post(caller, caller.session(session_id), schedule, key)
        else:
            new = NewSession(**{n: getattr(schedule, n) for n in ("prompt", *_PROFILE)})
            created = sessions.create(caller, caller.new_session_id(key), new)
            session_id, turn_id = created.session_id, created.turn_id
        outcome = LastRun(at=at, session_id=session_id, turn_id=turn_id)
    except Exception as error:
        problem = problems.explain(error)
        if problem.code in _TRANSIENT:
            raise
        if schedule.at and problem.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise BusyError(problem.status, problem.code, str(problem)) from None
        if problem.code == "session_not_found" and caller.find_deleted(str(session_id)):
            problem = ProblemError(409, "session_deleted", "Its session was deleted at that time.")
        count(Metric.SLOTS_REFUSED)
        logger.warning("A schedule could not start its turn", code=problem.code)
        failure = Failure(code=problem.code, message=str(problem))
        outcome = LastRun(at=at, session_id=session_id, error=failure)
    if outcome.error and outcome.error.code in _GONE:
        follow_ups.delete(caller, schedule)
    else:
        Schedules(caller.tenant).record_run(schedule, outcome)
        follow_ups.finish(caller, schedule)
    return outcome


def _post(caller: Caller, session: SessionHandle, schedule: Schedule, key: str) -> str:
    if schedule.arranged_by_turn:
        if not follow_ups.due(caller, session, schedule.schedule_id):
            raise ProblemError(409, "follow_up_withdrawn", "It was rewound or deleted.")
        key = schedule.entry  # it runs once, whether by the clock or on request
        if (profile := caller.repository(session).profile()[0]).members is not None:
            if schedule.user and not profile.has_member(schedule.user):
                raise ProblemError(
                    403, "wrong_user", "Its poster is not one of the session's members."
                )
            # So that it never has the connections of whoever runs it.
            caller = replace(caller, user=schedule.user)
    turn = NewTurn.model_validate({"prompt": schedule.prompt})
    return posting.post(caller, session, turn, key, schedule_id=schedule.schedule_id).turn_id


def _checked(
    caller: Caller, body: NewSchedule, schedule_id: str, origin: str, now: datetime
) -> Schedule:
    fields = body.model_dump(exclude_none=True) | _owner(caller, body)
    try:
        if body.at is not None:
            fields["at"] = timestamp(timing.moment(body.at, body.timezone).timestamp())
    except ValueError as error:
        raise ProblemError(422, "invalid_request", f"at: {error}") from None
    schedule = Schedule(**fields, schedule_id=schedule_id, tenant=caller.tenant, digest=origin)
    if schedule.next_after(now) is None:
        detail = "cron: No such time ever comes." if body.cron else "at: That time has passed."
        raise ProblemError(422, "invalid_request", detail)
    return schedule


def _owner(caller: Caller, body: NewSchedule) -> dict[str, Any]:
    """A schedule is its user's, or its session's user's, and is erased with that user."""
    if body.session_id is None:
        profile = sessions.profile_for(caller, body.agent, body.user, body.metadata)
        return {"agent": profile.agent, "user": profile.user}
    if given := [name for name in _PROFILE if getattr(body, name) is not None]:
        detail = f"{given[0]}: Leave it out with session_id, since the session has its own."
        raise ProblemError(422, "invalid_request", detail)
    ledger = caller.repository(caller.session(body.session_id)).ledger()
    return {"agent": ledger.agent, "user": ledger.user}
