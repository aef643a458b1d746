"""Posting, reading, cancelling and answering turns."""

from typing import Annotated, Literal

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, IdempotencyKey, Limit, Wait, current_caller, route
from lambdas.api.replies import Reply, checked_cursor, fitted, no_content, page, reply
from lambdas.service import listing, posting, turns, warming
from lambdas.service.access.permissions import Permission
from lambdas.service.schemas import Answer, Cancel, NewTurn, Page, ToolResult, WaitingTurn
from lambdas.turns.layout import TURN_ID
from lambdas.turns.models import Model, Prompt, Turn, TurnView
from store_adapter import SessionHandle

TURNS = "/sessions/<session_id>/turns"

Order = Annotated[Literal["asc", "desc"], Query(description="`desc` is newest first.")]
PostedWith = Annotated[
    str | None,
    Query(min_length=1, max_length=255, description="Only the turn that was posted with this key."),
]


class PostedPrompt(Model):
    prompt: Prompt


@route("POST", TURNS, {202: TurnView, 303: None}, Permission.POST)
def post_turn(
    session: SessionHandle, body: NewTurn, idempotency_key: IdempotencyKey = None
) -> Reply:
    """Queue a turn.

    `when_busy` says what to do if the session has one unfinished. With `replaces` it is an edit or
    a regeneration, which needs an idle session unless `when_busy` is `interrupt`.
    """
    return _shown(session, posting.post(current_caller(), session, body, idempotency_key), 202)


@route("GET", TURNS, {200: Page[TurnView], 303: None}, Permission.READ)
def list_turns(
    session: SessionHandle,
    order: Order = "asc",
    idempotency_key: PostedWith = None,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Reply:
    """List a session's turns, oldest first."""
    after, repository = checked_cursor(TURN_ID, cursor), current_caller().repository(session)
    if idempotency_key is None:
        found = repository.turns(after, page_size=limit + 1, reverse=order == "desc")
    else:
        found = filter(
            None, [repository.posted_with(str(current_caller().turn_key(session, idempotency_key)))]
        )
    shown = (it for it in found if not (it.rewound and current_caller().only_reads(session)))
    views = ((it.turn_id, turns.view(current_caller(), session, it)) for it in shown)
    return fitted(session.records, reply(page(views, limit)))


@route("GET", f"{TURNS}/<turn_id>", {200: TurnView, 303: None}, Permission.READ)
def get_turn(session: SessionHandle, turn_id: str, wait: Wait = 0) -> Reply:
    """Get a turn.

    With `wait`, the reply comes as soon as the turn is final or waiting.
    """
    return _shown(session, turns.at_rest(current_caller().repository(session), turn_id, wait), 200)


@route("GET", f"{TURNS}/<turn_id>/prompt", {200: PostedPrompt, 303: None}, Permission.READ)
def get_prompt(session: SessionHandle, turn_id: str) -> Reply:
    """Get a turn's prompt as it was posted, with its images and documents."""
    repository = current_caller().repository(session)
    prompt = repository.prompt(turns.existing(repository, turn_id).turn_id)
    return fitted(session.records, reply(PostedPrompt(prompt=prompt)))


@route("POST", f"{TURNS}/<turn_id>/cancel", {202: TurnView, 303: None}, Permission.DECIDE)
def cancel_turn(session: SessionHandle, turn_id: str, body: Cancel) -> Reply:
    """Cancel a turn. One that is already final stays as it is.

    A steering turn that the model has been given is refused with 409 `turn_joined`.
    """
    return _shown(session, turns.cancel(current_caller(), session, turn_id, body.tool_use_id), 202)


@route("POST", f"{TURNS}/<turn_id>/approval", {202: TurnView, 303: None}, Permission.DECIDE)
def answer_turn(session: SessionHandle, turn_id: str, body: Answer) -> Reply:
    """Allow or deny the call that a turn is waiting on.

    Sending the same decision again changes nothing.
    """
    return _shown(session, turns.decide(current_caller(), session, turn_id, body), 202)


@route("POST", f"{TURNS}/<turn_id>/result", {202: TurnView, 303: None}, Permission.POST)
def post_result(session: SessionHandle, turn_id: str, body: ToolResult) -> Reply:
    """Give a turn the result of a client tool, by `tool_use_id`, or of a job, by `key`.

    Only an operator may send a job's result, and it is kept if the turn does not wait for it yet.
    Sending the same result again changes nothing.
    """
    return _shown(session, turns.deliver(current_caller(), session, turn_id, body), 202)


@route("DELETE", "/sessions/<session_id>/remembered/<tool>", {204: None}, Permission.MANAGE)
def forget_tool(session: SessionHandle, tool: str) -> Reply:
    """Take back a `remember`, so that the tool's next call needs approval again."""
    turns.forget(current_caller(), session, tool)
    return no_content()


@route("GET", "/waiting", {200: Page[WaitingTurn], 303: None}, Permission.ANYONE)
def list_waiting(limit: Limit = 50, cursor: Cursor = None) -> Reply:
    """List the tenant's waiting turns, or with private sessions the user's own.

    The one that began to wait last comes first.
    """
    found = listing.waiting(current_caller(), limit, cursor)
    listed = page(found.items, limit, rest=found.cursor)
    if len(listed.items) != 1:  # a page passes its size only for the sake of a single item
        return reply(listed)
    return fitted(current_caller().session(listed.items[0].session_id).records, reply(listed))


def _shown(session: SessionHandle, turn: Turn, status: int) -> Reply:
    return fitted(session.records, reply(turns.view(current_caller(), session, turn), status))


@route("POST", "/sessions/<session_id>/warm", {202: None}, Permission.POST)
def warm_session(session: SessionHandle) -> Reply:
    """Ready a worker and load the session, so that its next turn starts sooner.

    Call it when the user starts to type. It calls no model and changes nothing. It does nothing if
    this session, or ten of the tenant's, were warmed in the last minute.
    """
    warming.warm(current_caller(), session)
    return Response(202, body="")
