"""What the generated models are built from.

The server may be newer than this package. So a model keeps the fields that it does not know, and
takes any status or event type.
"""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

Content = str | list[dict[str, Any]]
"""Text, or Messages API content blocks."""
WhenBusy = Literal["queue", "reject", "interrupt", "steer"]
GroupBy = Literal["day", "agent", "user", "version", "tenant"]
Rating = Literal["up", "down"]
Period = Literal["day", "month"]


class Status(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        if not isinstance(value, str):
            return None
        unknown = str.__new__(cls, value)
        unknown._name_, unknown._value_ = value.upper(), value
        return unknown

    @property
    def final(self) -> bool:
        return self in (Status.COMPLETED, Status.FAILED, Status.CANCELLED)

    @property
    def at_rest(self) -> bool:
        """Nothing more will happen unless somebody acts."""
        return self.final or self is Status.WAITING


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="allow", hide_input_in_errors=True, defer_build=True
    )

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Event(Model):
    """Something that happened in a session. Ids count from 1 without gaps."""

    id: int
    type: str
    turn_id: str
    created_at: str
    data: dict[str, Any]

    @property
    def note(self) -> str | None:
        """The model's progress note between tool calls, if this `text_delta` carries one."""
        return self.data.get("note")

    @property
    def reasoning(self) -> str | None:
        """The model's summarised thinking, if this `text_delta` carries it."""
        return self.data.get("reasoning")

    @property
    def call_seconds(self) -> float | None:
        """How long the call of this `tool_result` ran. None if it never started or never ended."""
        started, ended = self.data.get("started_at"), self.data.get("ended_at")
        if not (started and ended):
            return None
        return (datetime.fromisoformat(ended) - datetime.fromisoformat(started)).total_seconds()
