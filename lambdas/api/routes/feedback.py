"""Rating a turn, and finding the turns that were rated or that failed."""

from datetime import date
from typing import Annotated, Literal

from aws_lambda_powertools.event_handler.openapi import params

from lambdas.api.app import Cursor, Filter, Limit, Tenants, current_caller, route
from lambdas.api.days import DAY, day, require_order
from lambdas.api.replies import Reply, no_content, page, reply
from lambdas.runtime.times import timestamp
from lambdas.service import members, turns
from lambdas.service.access.permissions import Permission
from lambdas.service.history import review
from lambdas.service.history.review import Query, TurnSummary
from lambdas.service.schemas import Page, Remark, Request
from lambdas.turns import changes
from lambdas.turns.models import Feedback
from store_adapter import SessionHandle

FEEDBACK = "/sessions/<session_id>/turns/<turn_id>/feedback"

Rating = Literal["up", "down"]
From = Annotated[
    str | None,
    params.Query(
        alias="from", pattern=DAY, description="Only turns that ended since this UTC day."
    ),
]
To = Annotated[str | None, params.Query(pattern=DAY, description="The last such day, included.")]


class NewFeedback(Request):
    rating: Rating
    comment: Remark | None = None


@route("PUT", FEEDBACK, {200: Feedback}, Permission.POST)
def put_feedback(session: SessionHandle, turn_id: str, body: NewFeedback) -> Reply:
    """Rate a turn that has ended. This replaces only the caller's own earlier feedback."""
    feedback = Feedback(**dict(body), by=current_caller().user, at=timestamp())
    members.note_author(current_caller(), session)
    _rate(session, turn_id, feedback)
    return reply(feedback)


@route("DELETE", FEEDBACK, {204: None}, Permission.POST)
def delete_feedback(session: SessionHandle, turn_id: str) -> Reply:
    """Remove the caller's own feedback from a turn, if it has any."""
    _rate(session, turn_id, None)
    return no_content()


@route("GET", "/feedback", {200: Page[TurnSummary]}, Permission.OPERATOR)
def list_feedback(
    rating: Rating | None = None,
    agent: Filter = None,
    version: Filter = None,
    start: From = None,
    to: To = None,
    tenants: Tenants = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Reply:
    """List the turns that have feedback."""
    return _listed(Query("rated", limit, agent, version, _days(start, to), rating), tenants, cursor)


@route("GET", "/failures", {200: Page[TurnSummary]}, Permission.OPERATOR)
def list_failures(
    agent: Filter = None,
    version: Filter = None,
    start: From = None,
    to: To = None,
    tenants: Tenants = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Reply:
    """List the turns that failed."""
    return _listed(Query("failed", limit, agent, version, _days(start, to)), tenants, cursor)


def _rate(session: SessionHandle, turn_id: str, feedback: Feedback | None) -> None:
    repository = current_caller().repository(session)
    turn = turns.existing(repository, turn_id)
    repository.apply(changes.rate, turn.turn_id, current_caller().user, feedback)


def _days(start: str | None, to: str | None) -> tuple[date, date] | None:
    first, last = day("from", start) or date.min, day("to", to) or date.max
    require_order(first, last)
    return (first, last) if start or to else None


def _listed(query: Query, tenants: Tenants, cursor: str | None) -> Reply:
    found = review.listed(current_caller().tenants(every=bool(tenants)), query, cursor)
    return reply(page(found.items, query.limit, rest=found.cursor))
