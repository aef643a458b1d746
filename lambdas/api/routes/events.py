"""A session's event log, by long poll or as server-sent events."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Header, Query

from lambdas.api.app import Cursor, Limit, Wait, route, tenant
from lambdas.api.replies import Reply, checked_cursor, fitted, page, reply, to_json
from lambdas.api.schemas import Page
from lambdas.api.tenant import polls
from lambdas.turns.book import TurnBook
from lambdas.turns.models import Event
from store_adapter import SessionHandle

_LAST_ID = 10**12 - 1

After = Annotated[int, Query(ge=0, le=_LAST_ID, description="The last event id already seen.")]
LastEventId = Annotated[int | None, Header(alias="last-event-id", ge=0, le=_LAST_ID)]


@route("GET", "/sessions/<session_id>/events", {200: Page[Event], 303: None})
def list_events(
    session_id: str, after: After = 0, wait: Wait = 0, limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List the events after an id.

    With `wait`, the reply comes as soon as there is one.
    """
    session = tenant().session(session_id)
    after = int(checked_cursor(r"[0-9]{1,12}", cursor) or after)
    return fitted(session.records, reply(_next_page(session, after, wait, limit)))


@route("GET", "/sessions/<session_id>/stream", {200: "text/event-stream", 303: None})
def stream_events(
    session_id: str, after: After = 0, wait: Wait = 20, last_event_id: LastEventId = None
) -> Reply:
    """Follow events with `EventSource`.

    Each reply is one batch, after which the browser reconnects with `Last-Event-ID`.
    """
    session = tenant().session(session_id)
    after = after if last_event_id is None else last_event_id
    events = _next_page(session, after, wait, limit=200).items
    # The id is repeated because a batch without one may make the browser forget its place.
    frames = [f"retry: 10\nid: {after}", *(f"id: {e.id}\ndata: {to_json(e)}" for e in events)]
    return fitted(session.records, Response(200, "text/event-stream", "\n\n".join([*frames, ""])))


def _next_page(session: SessionHandle, after: int, wait: float, limit: int) -> Page[Any]:
    for _ in polls(session, wait):
        found = page(
            ((e.id, e) for e in TurnBook(session.records).events(after, page_size=limit + 1)), limit
        )
        if found.items:
            break
    return found
