"""Creating, listing, labelling, copying and deleting sessions."""

from lambdas.api import admission, copying, uploads
from lambdas.api.app import Cursor, IdempotencyKey, Limit, route, tenant
from lambdas.api.labels import label_entries, view_of
from lambdas.api.problems import key_reused
from lambdas.api.replies import Reply, no_content, reply
from lambdas.api.schemas import (
    Created,
    Import,
    ImportByUpload,
    Imported,
    Labels,
    NewFork,
    NewSession,
    Page,
    SessionDetail,
    SessionView,
)
from lambdas.api.tenant import digest
from lambdas.runtime.metrics import Metric
from lambdas.runtime.telemetry import count
from lambdas.turns.book import LEDGER, TurnBook, accepting, new_ledger
from store_adapter import Put, SessionHandle
from store_adapter.keys import random_id

# A page of sessions with the longest labels, in the widest characters, still fits in a reply.
_MOST_SESSIONS = 200


@route("POST", "/sessions", {201: Created})
def create_session(body: NewSession, idempotency_key: IdempotencyKey = None) -> Reply:
    """Create a session, and queue its first turn if there is a prompt."""
    caller, prompt = tenant(), body.model_dump(exclude_none=True).get("prompt")
    session_id, turn_id = caller.new_session_id(idempotency_key), None
    ledger = new_ledger(random_id(), origin=digest("create", prompt))
    puts: list[Put] = []
    if prompt:
        ledger, turn, puts = accepting(ledger, prompt, caller.correlation_id)
        turn_id = turn.turn_id
    puts.append(Put(LEDGER, ledger.model_dump()))
    session, created = caller.sessions.create(session_id, *puts)
    if not created:
        book = TurnBook(session.records)
        if book.ledger().origin != ledger.origin:
            raise key_reused()
        turn_id = turn_id and next(book.turns(None, page_size=1)).turn_id
    if prompt:
        count(Metric.TURNS_ACCEPTED, int(created))
        caller.wake(session_id)
    return reply(Created(session_id=session_id, turn_id=turn_id), 201)


@route("GET", "/sessions", {200: Page[SessionView]})
def list_sessions(limit: Limit = 50, cursor: Cursor = None) -> Reply:
    """List sessions, the most recently active first."""
    found = tenant().sessions.recent(min(limit, _MOST_SESSIONS), cursor)
    return reply(Page(items=[view_of(info) for info in found.items], cursor=found.cursor))


@route("POST", "/sessions/import", {201: Imported, 200: Imported})
def import_session(body: Import | ImportByUpload) -> Reply:
    """Import a Claude Code session under its own id.

    Importing again adds only what is new, and answers 200.
    """
    if isinstance(body, ImportByUpload):
        with uploads.consumed(tenant(), body.upload_id) as content:
            return import_session(Import.model_validate(admission.json_of(content)))
    added, created = copying.import_session(tenant(), body)
    return reply(Imported(session_id=body.session_id, added=added), 201 if created else 200)


@route("GET", "/sessions/<session_id>", {200: SessionDetail})
def get_session(session_id: str) -> Reply:
    """Get a session."""
    return reply(_detail(tenant().session(session_id)))


@route("PATCH", "/sessions/<session_id>", {200: SessionDetail})
def label_session(session_id: str, body: Labels) -> Reply:
    """Set or clear a session's title and tag."""
    session = tenant().session(session_id)
    session.append(label_entries(session_id, body.model_dump(exclude_unset=True)))
    return reply(_detail(session))


@route("DELETE", "/sessions/<session_id>", {204: None})
def delete_session(session_id: str) -> Reply:
    """Delete a session, stopping its turn if one is running.

    It is gone at once; the janitor removes its data within seconds.
    """
    tenant().session(session_id).delete()
    return no_content()


@route("POST", "/sessions/<session_id>/fork", {201: Created})
def fork_session(session_id: str, body: NewFork, idempotency_key: IdempotencyKey = None) -> Reply:
    """Copy a session, with its subagents and files."""
    caller = tenant()
    parent = caller.session(session_id)
    fork_id, origin = caller.new_session_id(idempotency_key), digest("fork", session_id, body.title)
    if (existing := caller.find(fork_id)) is None:
        copying.fork(caller, parent, fork_id, body.title, origin)
    elif TurnBook(existing.records).ledger().origin != origin:
        raise key_reused()
    return reply(Created(session_id=fork_id), 201)


def _detail(session: SessionHandle) -> SessionDetail:
    ledger = TurnBook(session.records).ledger()
    return SessionDetail(
        **dict(view_of(session.info())),
        turns=ledger.turns,
        unfinished_turns=ledger.unfinished,
        last_event_id=ledger.events,
        cost_usd=ledger.cost_usd,
    )
