"""The records that a session holds beside its transcript. These are stored: only add fields."""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from lambdas.turns.states import NEXT, Status

QUESTION_TOOL = "AskUserQuestion"

Prompt = str | list[dict[str, Any]]
EventType = Literal[
    "turn", "text_delta", "message", "tool_call", "tool_result", "compaction", "resumed"
]


def timestamp(epoch_seconds: float | None = None) -> str:
    when = (
        datetime.now(UTC) if epoch_seconds is None else datetime.fromtimestamp(epoch_seconds, UTC)
    )
    return when.isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Usage(Model):
    """Tokens, subagents included."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(**{name: value + getattr(other, name) for name, value in self})


class Failure(Model):
    """Why a turn failed. `code` is for programs, `message` for people."""

    code: str
    message: str


class Pending(Model):
    """The tool call that a turn is waiting on. It is denied at `expires_at`."""

    tool_use_id: str
    tool_name: str
    input: dict[str, Any]
    expires_at: str


class Decision(Model):
    allow: bool
    reason: str | None = None
    answers: dict[str, str] | None = None


class TurnView(Model):
    """A prompt and what came of it. Its events follow the event numbered `events_after`."""

    turn_id: str
    status: Status
    created_at: str
    events_after: int
    started_at: str | None = None
    finished_at: str | None = None
    cancel_requested: bool = False
    result: str | None = None
    structured_output: Any = None
    error: Failure | None = None
    pending: Pending | None = None
    cost_usd: float = 0
    usage: Usage = Usage()
    active_seconds: float = 0
    invocations: int = 0
    failed_attempts: int = 0


class Turn(TurnView):
    """What callers see of a turn, and the bookkeeping that they do not."""

    correlation_id: str
    decisions: dict[str, Decision] = {}
    released_calls: list[str] = []
    """Deferred calls that have been let through. None is let through twice."""

    def to(self, status: Status, **changes: Any) -> Self:
        if status not in NEXT[self.status]:
            raise ValueError(f"A turn cannot go from {self.status} to {status}.")
        if status is Status.RUNNING:
            changes["started_at"] = self.started_at or timestamp()
        if status.final:
            changes["finished_at"] = timestamp()
        return self.but(**{"status": status, "pending": None, **changes})

    def failed(self, code: str, message: str) -> Self:
        return self.to(Status.FAILED, error=Failure(code=code, message=message))

    def attempted(self, limit: int, code: str, reason: str) -> Self:
        """Count an invocation that got nowhere; the last one allowed fails the turn."""
        turn = self.but(failed_attempts=self.failed_attempts + 1)
        if turn.failed_attempts < limit:
            return turn
        return turn.failed(code, f"Gave up after {turn.failed_attempts} attempts. {reason}")

    def decided(self, tool_use_id: str, decision: Decision) -> Self:
        return self.to(Status.RUNNING, decisions={**self.decisions, tool_use_id: decision})


class Ledger(Model):
    """One for each session. Every change to a turn or the event log is conditional on it."""

    workspace_id: str
    """Names the workspace's directory. Forks share it, because transcripts record paths."""
    created_at: str
    origin: str | None = None
    """A digest of the request that created the session."""
    turns: int = 0
    events: int = 0
    unfinished: list[str] = []
    cost_usd: float = 0
    active_seconds: float = 0


class Event(Model):
    """Something that happened in a session. Ids count from 1 without gaps."""

    id: int
    type: EventType
    turn_id: str
    created_at: str
    data: dict[str, Any]
