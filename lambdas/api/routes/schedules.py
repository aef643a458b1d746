"""Turns that start by the clock. They are for operators, but a user has their own follow-ups."""

import re
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, IdempotencyKey, Limit, current_caller, route
from lambdas.api.replies import Reply, checked_cursor, no_content, page, reply
from lambdas.runtime.times import timestamp
from lambdas.service import follow_ups, schedules
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schedules import NewSchedule, Pause, ScheduleView, view
from lambdas.service.schemas import Page
from lambdas.tenants.schedules import Schedule
from lambdas.tenants.schedules.store import Schedules
from store_adapter import random_id
from store_adapter.keys import RANDOM_ID

SCHEDULE = "/schedules/<schedule_id>"
SessionFilter = Annotated[
    str | None, Query(alias="session_id", max_length=64, description="Only this session's.")
]


@route("POST", "/schedules", {201: ScheduleView}, Permission.OPERATOR)
def create_schedule(body: NewSchedule, idempotency_key: IdempotencyKey = None) -> Reply:
    """Create a schedule."""
    return reply(
        view(current_caller(), schedules.create(current_caller(), body, idempotency_key)), 201
    )


@route("GET", "/schedules", {200: Page[ScheduleView]}, Permission.ANYONE)
def list_schedules(
    of_session: SessionFilter = None, limit: Limit = 100, cursor: Cursor = None
) -> Reply:
    """List the tenant's schedules. A caller who is no operator gets only their own follow-ups."""
    caller, after = current_caller(), checked_cursor(RANDOM_ID, cursor)
    if of_session is not None:
        found = _schedules().of_session(of_session, after)
    elif caller.operator:
        found = _schedules().all(after)
    else:
        found = _schedules().follow_ups_of(caller.user or "", after)
    return reply(
        page(
            ((it.schedule_id, view(current_caller(), it)) for it in filter(_is_visible, found)),
            limit,
        )
    )


@route("GET", SCHEDULE, {200: ScheduleView}, Permission.ANYONE)
def get_schedule(schedule_id: str) -> Reply:
    """Get a schedule."""
    return reply(view(current_caller(), _existing(schedule_id)))


@route("PATCH", SCHEDULE, {200: ScheduleView}, Permission.OPERATOR)
def pause_schedule(schedule_id: str, body: Pause) -> Reply:
    """Pause or resume a schedule. What falls due while it is paused never runs."""
    with schedules.recorded(
        current_caller(), _existing(schedule_id), "paused" if body.paused else "resumed"
    ):
        changed = _schedules().pause(schedule_id, body.paused)
    return reply(view(current_caller(), changed or _existing(schedule_id)))


@route("DELETE", SCHEDULE, {204: None}, Permission.ANYONE)
def delete_schedule(schedule_id: str) -> Reply:
    """Delete a schedule. The sessions that it started stay."""
    with schedules.recorded(current_caller(), schedule := _existing(schedule_id), "removed"):
        follow_ups.delete(current_caller(), schedule)
    return no_content()


@route("POST", f"{SCHEDULE}/run", {202: ScheduleView}, Permission.OPERATOR)
def run_schedule(schedule_id: str, idempotency_key: IdempotencyKey = None) -> Reply:
    """Start a schedule's turn now, even if it is paused. `last_run` says what came of it."""
    schedule, occasion = _existing(schedule_id), f"run/{idempotency_key or random_id()}"
    with schedules.recorded(current_caller(), schedule, "run"):
        outcome = schedules.run(current_caller(), schedule, timestamp(), occasion)
    return reply(view(current_caller(), schedule.but(last_run=outcome)), 202)


def _schedules() -> Schedules:
    return Schedules(current_caller().tenant)


def _is_visible(schedule: Schedule) -> bool:
    caller = current_caller()
    is_own = schedule.user is not None and schedule.user == caller.user
    return caller.operator or (is_own and schedule.arranged_by_turn is not None)


def _existing(schedule_id: str) -> Schedule:
    if re.fullmatch(RANDOM_ID, schedule_id) and (found := _schedules().get(schedule_id)):
        if _is_visible(found):
            return found
        if not found.arranged_by_turn:  # another user's follow-up is not even known to exist
            current_caller().require(Permission.OPERATOR)
    raise ProblemError(404, "schedule_not_found", f"There is no schedule {schedule_id[:64]!r}.")
