"""The `data` of each type of event, for the OpenAPI document. No function imports this.

A field with a default may be absent: it is rarely set, or an earlier release did not store it.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, create_model

from lambdas.turns.changed_files import ChangedFile
from lambdas.turns.models import Event, EventType, Failure, Pending
from lambdas.turns.states import Status

Parent = Annotated[str | None, Field(description="Inside a subagent: the call that started it.")]


class TurnData(BaseModel):
    """The turn was accepted, changed its status or what it waits for, was delayed or rewound."""

    status: Status
    error: Failure | None
    pending: Pending | None
    cost_usd: float
    prompt: str | None = Field(None, description="In a turn's first event.")
    posted_by: str | None = Field(None, description="Likewise, if the session has members.")
    joined: str | None = None
    warnings: list[Failure] = []
    rewound: bool = False
    delayed_until: str | None = None
    delay_reason: str | None = None


class TextDeltaData(BaseModel):
    """The next piece of a message. If `text` is empty, the event holds one whole thought."""

    text: str
    note: str = Field("", description="The model's note on its progress.")
    reasoning: str = Field("", description="The model's summarised thinking.")


class MessageData(BaseModel):
    """A whole message, which completes the `text_delta` events before it."""

    text: str
    parent_tool_use_id: Parent


class ToolCallData(BaseModel):
    tool_use_id: str
    name: str
    input: dict[str, Any]
    parent_tool_use_id: Parent


class ToolResultData(BaseModel):
    tool_use_id: str
    is_error: bool
    text: str = Field(description="The first 8,000 characters.")
    truncated: bool
    parent_tool_use_id: Parent
    cost_usd: float = Field(0, description="The turn's cost so far.")
    started_at: str | None = Field(None, description="Null for a call that never ran.")
    ended_at: str | None = None
    denied: bool = Field(False, description="A person or the gate refused the call.")
    files: list[ChangedFile] = Field([], description="Up to 20 of the files that the call changed.")
    more_files: int = Field(0, description="How many more it changed.")


class CompactionData(BaseModel):
    """Earlier messages were summarised."""


class ResumedData(BaseModel):
    """A reply was cut off. Drop any text that no `message` has completed."""


class RedactedData(BaseModel):
    """A text was taken out of the session, so read all of it again. `turn_id` is empty."""


DATA: dict[EventType, type[BaseModel]] = {
    "turn": TurnData,
    "text_delta": TextDeltaData,
    "message": MessageData,
    "tool_call": ToolCallData,
    "tool_result": ToolResultData,
    "compaction": CompactionData,
    "resumed": ResumedData,
    "redacted": RedactedData,
}


def with_typed_events(schemas: dict[str, Any]) -> dict[str, Any]:
    """`schemas`, with `Event` as a union that has one member for each type."""
    events = [_event(kind, data) for kind, data in DATA.items()]
    references, found = TypeAdapter.json_schemas(
        [(event, "validation", TypeAdapter(event)) for event in events],
        ref_template="#/components/schemas/{model}",
    )
    union = {"description": Event.__doc__, "oneOf": list(references.values())}
    return {**found["$defs"], **schemas, "Event": union}


def _event(kind: EventType, data: type[BaseModel]) -> type[Event]:
    name = data.__name__.removesuffix("Data") + "Event"
    fields: dict[str, Any] = {"type": Literal[kind], "data": data}
    return create_model(name, __base__=Event, **fields)
