"""Posting, reading, cancelling and answering turns."""

from lambdas.api.app import Cursor, IdempotencyKey, Limit, Wait, route, tenant
from lambdas.api.problems import ProblemError, key_reused
from lambdas.api.replies import Reply, checked_cursor, fitted, page, reply
from lambdas.api.schemas import Approval, NewTurn, Page
from lambdas.api.tenant import digest, polls
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.telemetry import count, logger
from lambdas.turns.book import TURN_ID, KeyReusedError, QueueFullError, TurnBook
from lambdas.turns.models import QUESTION_TOOL, Decision, Turn, TurnView
from lambdas.turns.states import Status
from store_adapter import SessionHandle

TURNS = "/sessions/<session_id>/turns"


@route("POST", TURNS, {202: TurnView, 303: None})
def post_turn(session_id: str, body: NewTurn, idempotency_key: IdempotencyKey = None) -> Reply:
    """Queue a turn."""
    caller, limit = tenant(), Limits.read().max_queued_turns
    session, prompt = caller.session(session_id), body.model_dump(exclude_none=True)["prompt"]
    try:
        turn, new = TurnBook(session.records).accept(
            prompt, caller.correlation_id, limit=limit, key=idempotency_key, digest=digest(prompt)
        )
    except KeyReusedError:
        raise key_reused() from None
    except QueueFullError:
        detail = f"The session has {limit} unfinished turns already (max_queued_turns)."
        raise ProblemError(429, "too_many_turns", detail) from None
    count(Metric.TURNS_ACCEPTED, int(new))
    return _woken(session, turn, 202)


@route("GET", TURNS, {200: Page[TurnView], 303: None})
def list_turns(session_id: str, limit: Limit = 50, cursor: Cursor = None) -> Reply:
    """List a session's turns, oldest first."""
    session = tenant().session(session_id)
    turns = TurnBook(session.records).turns(checked_cursor(TURN_ID, cursor), page_size=limit + 1)
    return fitted(session.records, reply(page(((t.turn_id, _view(t)) for t in turns), limit)))


@route("GET", f"{TURNS}/<turn_id>", {200: TurnView, 303: None})
def get_turn(session_id: str, turn_id: str, wait: Wait = 0) -> Reply:
    """Get a turn.

    With `wait`, the reply comes as soon as the turn is final or waiting.
    """
    session = tenant().session(session_id)
    for _ in polls(session, wait):
        turn = _turn(session, turn_id)
        if turn.status.at_rest:
            break
    return fitted(session.records, reply(_view(turn)))


@route("POST", f"{TURNS}/<turn_id>/cancel", {202: TurnView, 303: None})
def cancel_turn(session_id: str, turn_id: str) -> Reply:
    """Cancel a turn. One that is already final stays as it is."""
    session = tenant().session(session_id)
    return _woken(
        session, TurnBook(session.records).change(_turn(session, turn_id).turn_id, _cancelled), 202
    )


@route("POST", f"{TURNS}/<turn_id>/approval", {202: TurnView, 303: None})
def answer_turn(session_id: str, turn_id: str, body: Approval) -> Reply:
    """Allow or deny the call that a turn is waiting on.

    Sending the same decision again changes nothing.
    """
    session = tenant().session(session_id)
    turn = TurnBook(session.records).change(
        _turn(session, turn_id).turn_id, lambda it: _answered(it, body)
    )
    return _woken(session, turn, 202)


def _cancelled(turn: Turn) -> Turn:
    if turn.status is Status.QUEUED:
        return turn.to(Status.CANCELLED, cancel_requested=True)
    if turn.status is Status.WAITING:
        return turn.to(Status.RUNNING, cancel_requested=True)
    return turn if turn.status.final else turn.but(cancel_requested=True)


def _answered(turn: Turn, approval: Approval) -> Turn:
    allow = approval.decision == "allow"
    if earlier := turn.decisions.get(approval.tool_use_id):
        if earlier.allow != allow:
            detail = f"That call was already {'allowed' if earlier.allow else 'denied'}."
            raise ProblemError(409, "already_decided", detail)
        return turn
    if turn.pending is None or turn.pending.tool_use_id != approval.tool_use_id:
        raise ProblemError(409, "not_pending", "The turn is not waiting on that tool_use_id.")
    if allow and turn.pending.tool_name == QUESTION_TOOL and not approval.answers:
        raise ProblemError(422, "invalid_request", "answers: A question needs its answers.")
    decision = Decision(allow=allow, reason=approval.reason, answers=approval.answers)
    return turn.decided(approval.tool_use_id, decision)


def _turn(session: SessionHandle, turn_id: str) -> Turn:
    if turn := TurnBook(session.records).turn(turn_id):
        return turn
    session.records.verify()
    raise ProblemError(404, "turn_not_found", f"The session has no turn {turn_id[:64]!r}.")


def _woken(session: SessionHandle, turn: Turn, status: int) -> Reply:
    """Repeats wake the session too: the first request may have died before it could."""
    logger.append_keys(turn_id=turn.turn_id)
    tenant().wake(session.session_id)
    return fitted(session.records, reply(_view(turn), status))


def _view(turn: Turn) -> TurnView:
    return TurnView(**{name: getattr(turn, name) for name in TurnView.model_fields})
