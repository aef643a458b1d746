"""`GET /v1/sessions/{id}/turns/{turn}/stream`: a turn as server-sent events."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BaseModel, Field
from starlette.requests import Request
from starlette.responses import Response

from lambdas.runtime.json_text import to_json
from lambdas.service.turns import existing
from lambdas.stream.following import follow
from lambdas.stream.guard import guarded
from lambdas.stream.sse import event_stream
from lambdas.turns.models import Event, Turn
from lambdas.turns.reader import TurnReader
from lambdas.turns.states import Status

EventId = Annotated[int, Field(ge=0, lt=10**12)]

# An `EventSource` that nobody closes reconnects for ever, and each time is billed.
_NOTHING_MORE = b"retry: 86400000\n\n"


class _Position(BaseModel):
    after: EventId = 0
    last_event_id: EventId | None = Field(default=None, alias="last-event-id")


def stream_turn(request: Request) -> Response:
    resumed = {"last-event-id": request.headers.get("last-event-id") or None}
    position = _Position.model_validate({**request.query_params, **resumed})
    after = position.after if position.last_event_id is None else position.last_event_id
    reader = TurnReader(request.state.session.records)
    turn = existing(reader, request.path_params["turn_id"])
    events = guarded(follow(reader, turn, after), request.state.caller, request.state.session)
    return event_stream(_frames(turn, events), request.state.deadline)


def _frames(turn: Turn, events: Iterator[Event | None]) -> Iterator[bytes | None]:
    final = turn.status.final
    for event in events:
        yield f"id: {event.id}\ndata: {to_json(event)}\n\n".encode() if event else None
        if event and event.type == "turn":
            final = Status(event.data["status"]).final
    if final:
        yield _NOTHING_MORE
