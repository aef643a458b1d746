"""A session's event log, by long poll or as batches of server-sent events."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Header, Query

from lambdas.api.app import Cursor, Limit, Wait, current_caller, route
from lambdas.api.replies import Reply, checked_cursor, fitted, page, reply
from lambdas.runtime.json_text import to_json
from lambdas.service.access.permissions import Permission
from lambdas.service.schemas import Page
from lambdas.turns.models import Event
from lambdas.turns.reader import TurnReader
from store_adapter import SessionHandle

_LAST_ID = 10**12 - 1
# A function that waits is billed, and a browser that waits is not.
IDLE_RETRY_MS = 3000

After = Annotated[int, Query(ge=0, le=_LAST_ID, description="The last event id already seen.")]
LastEventId = Annotated[int | None, Header(alias="last-event-id", ge=0, le=_LAST_ID)]
BatchWait = Annotated[
    float | None,
    Query(ge=0, le=25, description="By default 20 seconds while a turn runs, and otherwise 0."),
]


@route("GET", "/sessions/<session_id>/events", {200: Page[Event], 303: None}, Permission.READ)
def list_events(
    session: SessionHandle,
    after: After = 0,
    wait: Wait = 0,
    limit: Limit = 200,
    cursor: Cursor = None,
) -> Reply:
    """List the events after an id.

    With `wait`, the reply comes as soon as there is one.
    """
    after = int(checked_cursor(r"[0-9]{1,12}", cursor) or after)
    return fitted(session.records, reply(_next_page(session, after, wait, limit)))


@route(
    "GET", "/sessions/<session_id>/stream", {200: "text/event-stream", 303: None}, Permission.READ
)
def stream_events(
    session: SessionHandle,
    after: After = 0,
    wait: BatchWait = None,
    last_event_id: LastEventId = None,
) -> Reply:
    """Follow a session with `EventSource`.

    Each reply is one batch, after which the browser reconnects with `Last-Event-ID`.
    """
    after = after if last_event_id is None else last_event_id
    seconds = 20 if wait is None else wait
    events = _next_page(session, after, seconds, 200, while_idle=wait is not None).items
    retry = IDLE_RETRY_MS if wait is None and not events else 10
    # The id is repeated because a batch without one may make the browser forget its place.
    frames = [f"retry: {retry}\nid: {after}", *(f"id: {e.id}\ndata: {to_json(e)}" for e in events)]
    return fitted(session.records, Response(200, "text/event-stream", "\n\n".join([*frames, ""])))


def _next_page(
    session: SessionHandle, after: int, wait: float, limit: int, *, while_idle: bool = True
) -> Page[Any]:
    reader = TurnReader(session.records)
    for ledger in reader.poll(wait):
        hidden = current_caller().hidden_turns(session)
        # A reader that is following still learns that a turn was rewound.
        shown = (
            it
            for it in reader.events(after, ledger)
            if "rewound" in it.data or not hidden(it.turn_id)
        )
        found = page(((event.id, event) for event in shown), limit)
        if found.items or (ledger.idle and not while_idle):
            break
    return found
