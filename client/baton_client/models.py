"""What the API answers with.

The server may be newer than this package, or older. So a model keeps the fields that it does not
know, takes any status or event type, and has a default for each field that the API gained.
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


class Usage(Model):
    """Tokens, subagents included."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        counts = Usage.model_fields
        return Usage(**{name: getattr(self, name) + getattr(other, name) for name in counts})


class Failure(Model):
    """What went wrong. `code` is for programs, `message` for people."""

    code: str
    message: str
    status: int | None = None
    """The HTTP status that the model answered with, if the model caused the failure."""


class Pending(Model):
    """The tool call that a turn is waiting on. The wait ends at `expires_at`."""

    tool_use_id: str
    tool_name: str
    input: dict[str, Any]
    expires_at: str
    kind: str = "approval"
    """`approval`, `question`, `client_tool` or `job`."""
    approvers: str = "anyone"
    """`anyone` or `operator`."""
    key: str | None = None
    """For a job: the call's idempotency key, which `send_result` takes."""
    check_at: str | None = None
    """For a job that Baton checks: when the tool is next called."""
    check_every: float | None = None
    """The seconds between those checks."""


class Approval(Model):
    """A decision on a call: `allow` or `deny`."""

    tool_use_id: str
    tool_name: str
    input: dict[str, Any]
    decision: str
    reason: str | None = None
    by: str | None = None
    at: str


class Feedback(Model):
    """A person's rating of a turn: `up` or `down`."""

    rating: str
    comment: str | None = None
    by: str | None = None
    at: str


class Turn(Model):
    """A prompt and what came of it. Its events follow the event numbered `events_after`."""

    turn_id: str
    status: Status
    created_at: str
    events_after: int
    prompt: str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    cancel_requested: bool = False
    result: str | None = None
    structured_output: Any = None
    error: Failure | None = None
    warnings: list[Failure] = []
    pending: Pending | None = None
    approvals: list[Approval] = []
    joined: str | None = None
    """The turn that this one steered. That one has the answer and the cost."""
    rewound: bool = False
    delayed_until: str | None = None
    """Set while the turn waits out an outage."""
    delay_reason: str | None = None
    """Why the turn is held up, such as `model_throttled` or `tenant_busy`."""
    posted_by: str | None = None
    schedule_id: str | None = None
    """The schedule or follow-up that started the turn."""
    version: str | None = None
    """The version of the agent that ran the turn."""
    model: str | None = None
    """The model that answered."""
    feedback: Feedback | None = None
    """The rating of the session's user, or with none, the first of `ratings`."""
    ratings: list[Feedback] = []
    """One for each person who rated it. Only an operator gets the others'."""
    last_event_id: int | None = None
    cost_usd: float = 0
    usage: Usage = Usage()
    active_seconds: float = 0
    invocations: int = 0
    failed_attempts: int = 0


class WaitingTurn(Turn):
    session_id: str


class TurnSummary(Model):
    """A rated or failed turn in a list that spans sessions. `prompt` may be cut short."""

    tenant: str
    session_id: str
    turn_id: str
    agent: str | None = None
    user: str | None = None
    version: str | None = None
    status: Status
    prompt: str | None = None
    created_at: str
    error: Failure | None = None
    feedback: Feedback | None = None
    ratings: list[Feedback] = []
    cost_usd: float = 0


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


class Identity(Model):
    """Who the caller is, and whether its sessions are the whole `tenant`'s or each `user`'s."""

    tenant: str
    user: str | None
    operator: bool
    staff: bool
    session_access: str
    deleted_session_days: float = 0


class Agent(Model):
    name: str


class ClientTool(Model):
    """A tool that the caller runs. The model knows it as `mcp__client__<name>`."""

    name: str
    description: str
    input_schema: dict[str, Any]


class Created(Model):
    session_id: str
    turn_id: str | None = None


class Imported(Model):
    session_id: str
    added: int


class SessionView(Model):
    session_id: str
    title: str | None
    tag: str | None
    first_prompt: str | None
    updated_at: str
    expires_at: str | None
    agent: str | None = None
    user: str | None = None
    metadata: dict[str, Any] = {}
    shared_with: list[str] = []
    """The users who may read it. `"*"` is the whole tenant."""
    version: str | None = None
    """The version of the agent that an operator named for it, if any."""
    deleted_at: str | None = None
    """Set in a list of deleted sessions. `expires_at` is then when it is purged."""
    thread_id: str | None = None
    """The AG-UI thread that made the session."""
    forked_from: str | None = None
    read_only: bool = False
    """The caller is only one of its readers."""


class SessionDetail(SessionView):
    turns: int
    unfinished_turns: list[str]
    last_event_id: int
    cost_usd: float
    tools: list[ClientTool] = []
    remembered: list[str] = []
    """The tools that are always allowed."""


class Message(Model):
    """From the `user` or the `assistant`. A `compaction` holds the summary that took over."""

    type: str
    uuid: str | None
    created_at: str | None
    content: list[dict[str, Any]]
    turn_id: str | None = None
    abandoned: bool = False
    """On a branch that the conversation went back from."""
    partial: bool = False
    """A reply that was cut off."""
    stopped: bool = False
    """The last message of a turn that was cancelled."""


class TurnMessage(Message):
    agent_id: str | None = None
    """The subagent whose conversation it is part of. None for the main agent's."""


class Redaction(Model):
    """How often the text was replaced, and where it may still be."""

    replaced: int
    files: list[str]
    """The binary files that hold it. They are unchanged."""
    related: list[str] = []
    """The sessions that share a past with this one through forks, deleted ones too. Redact each."""
    forks: list[str] = []
    """Those of `related` that were forked from this one."""


class Subagent(Model):
    agent_id: str
    subpath: str


class FileView(Model):
    path: str
    size: int
    sha256: str
    executable: bool
    modified_at: str


class FileChange(Model):
    path: str
    change: str
    """`added`, `modified` or `deleted`."""
    size: int
    """The new size, or the size that a deleted file had."""


class Unpacked(Model):
    """How many files and bytes an archive held."""

    files: int
    size: int


class Prompt(Model):
    prompt: Content


class Upload(Model):
    upload_id: str
    url: str
    expires_at: str


class Spend(Model):
    turns: int
    cost_usd: float
    usage: Usage
    failed: int = 0
    up: int = 0
    down: int = 0
    seconds: float = 0
    """How long the turns ran, without their waits."""
    cache_share: float = 0
    """The part of the input tokens that came from the prompt cache, from 0 to 1."""


class UsageRow(Spend):
    """Only the field that the report is grouped by is set. A `version` comes with its `agent`."""

    day: str | None = None
    agent: str | None = None
    user: str | None = None
    version: str | None = None
    tenant: str | None = None


class UsageReport(Model):
    items: list[UsageRow]
    total: Spend


class Budget(Model):
    limit_usd: float | None
    period: str
    spent_usd: float
    resets_at: str


class Secret(Model):
    """A value is never read back."""

    name: str


class Connection(Model):
    """The state of a user's credentials for another service. A token is never read back."""

    name: str
    state: str
    """`connected`, `not_connected`, `expired`, `revoked` or `interrupted`."""
    expires_at: str | None = None
    updated_at: str | None = None


class Run(Model):
    """A schedule's slot: the turn that it started, or why it started none."""

    at: str
    session_id: str | None = None
    turn_id: str | None = None
    error: Failure | None = None


class Schedule(Model):
    schedule_id: str
    cron: str | None = None
    at: str | None = None
    timezone: str
    prompt: Content
    agent: str | None = None
    user: str | None = None
    metadata: dict[str, Any] | None = None
    session_id: str | None = None
    paused: bool = False
    next_at: str | None = None
    last_run: Run | None = None
    arranged_by_turn: str | None = None
    """For a follow-up: the turn in which the agent arranged it."""


class Erasure(Model):
    tenant: str
    user: str | None = None
