"""What the API answers with. `make openapi` generates this file, so do not edit it."""

# ruff: noqa
# fmt: off
from baton_client._base import Content as Content
from baton_client._base import Event as Event
from baton_client._base import GroupBy as GroupBy
from baton_client._base import Model as Model
from baton_client._base import Period as Period
from baton_client._base import Rating as Rating
from baton_client._base import Status as Status
from baton_client._base import WhenBusy as WhenBusy


from typing import Any

from baton_client._base import Event, Model, Status
from pydantic import Field


class Agent(Model):
    name: str


class Approval(Model):
    """Who decided what. `input` is what was allowed to run, or denied. A timeout has no `by`."""

    at: str
    by: str | None
    decision: str
    """`allow`, `deny`"""
    input: dict[str, Any]
    reason: str | None
    tool_name: str
    tool_use_id: str


class AuditItem(Model):
    """Something that a caller did, or was refused. It holds names and ids, and no content."""

    action: str
    """`decision`, `cancel`, `rewind`, `share`, `deletion`, `restore`, `redaction`, `erasure`, `backup`, `export`, `budget`, `secret`, `connection`, `schedule`, `refusal`"""
    at: str
    correlation_id: str
    """The request's, as the logs have it."""
    digest: str | None = None
    """SHA-256 of the input that was allowed."""
    outcome: str
    """What came of it. docs/audit.md lists each action's."""
    people: list[str] = []
    """The users that it was done to, or for."""
    principal: str | None
    """The signer's ARN, or `token:` and the subject."""
    restored: bool = False
    """It came from a backup, so staff wrote it."""
    role: str
    """`user`, `operator`, `staff`"""
    session_id: str | None = None
    target: str | None = None
    """What else it was done to."""
    tool: str | None = None
    turn_id: str | None = None
    user: str | None
    """In whose name it was done. Staff can name anyone."""


class Budget(Model):
    """`spent_usd` includes the turns that are running."""

    limit_usd: float | None
    period: str
    """`day`, `month`"""
    resets_at: str
    spent_usd: float


class ChangedFile(Model):
    change: str
    """`added`, `modified`, `deleted`"""
    path: str
    sha256: str
    size: int


class ClientTool(Model):
    """A tool that the caller runs."""

    description: str
    input_schema: dict[str, Any]
    name: str


class Connection(Model):
    """`state` is `connected`, `not_connected`, `expired`, `revoked` or `interrupted`."""

    expires_at: str | None
    name: str
    state: str
    updated_at: str | None


class Created(Model):
    session_id: str
    turn_id: str | None = None


class Erasure(Model):
    kept_sessions: list[str]
    """The sessions with members that the user posted, rated or uploaded in, and others' forks of those. They stay, so redact or purge each."""
    tenant: str
    user: str | None


class Failure(Model):
    """Why a turn failed, or what it warns of. `code` is for programs, `message` for people."""

    code: str
    message: str
    status: int | None = None


class Feedback(Model):
    """What someone who may direct the session thought of a turn."""

    at: str
    by: str | None = None
    comment: str | None = None
    rating: str
    """`up`, `down`"""


class FileChange(Model):
    """A file or a link. `size` is its new size, or for a deleted one the size that it had."""

    change: str
    """`added`, `modified`, `deleted`"""
    path: str
    sha256: str = ""
    """Of the new content, for a download. Empty if deleted."""
    size: int


class FileView(Model):
    executable: bool
    modified_at: str
    path: str
    sha256: str
    size: int


class Identity(Model):
    deleted_session_days: float
    operator: bool
    session_access: str
    """The rules for this caller."""
    staff: bool
    tenant: str
    user: str | None


class Imported(Model):
    """`session_id` differs from the request's if the caller's sessions are private."""

    added: int
    session_id: str


class Run(Model):
    """`at` is the slot's time, or the request's. With an `error`, no turn was started."""

    at: str
    error: Failure | None = None
    session_id: str | None = None
    turn_id: str | None = None


class Message(Model):
    """`content` is Messages API blocks. A `compaction` holds the summary that took over."""

    abandoned: bool = False
    """On a branch that the conversation went back from."""
    content: list[dict[str, Any]]
    created_at: str | None
    partial: bool = False
    """A reply that was cut off before its end."""
    stopped: bool = False
    """The last message of a turn that was cancelled."""
    turn_id: str | None = None
    """In a fork, it may be a turn of the parent."""
    type: str
    """`user`, `assistant`, `compaction`"""
    uuid: str | None


class Pending(Model):
    """The tool call that a turn is waiting on. It is denied, or times out, at `expires_at`."""

    approvers: str = "anyone"
    """`anyone`, `operator`"""
    check_at: str | None = None
    check_every: float | None = None
    expires_at: str
    input: dict[str, Any]
    key: str | None = None
    kind: str = "approval"
    """`approval`, `question`, `client_tool`, `job`"""
    setup: str | None = None
    tool_name: str
    tool_use_id: str


class Prompt(Model):
    prompt: str | list[dict[str, Any]]


class Redaction(Model):
    files: list[str]
    """The binary files that hold it. They are unchanged."""
    forks: list[str]
    """Those of `related` that were forked from this one."""
    related: list[str]
    """The sessions that share a past with this one through forks, deleted ones too. They are unchanged, so redact each."""
    replaced: int
    """How many stored places held the text."""


class Schedule(Model):
    """
    `next_at` is null while it is paused or its session is deleted, and after its `at`.

    A follow-up has `arranged_by_turn`, the turn whose tool asked for it.
    """

    agent: str
    arranged_by_turn: str | None
    at: str | None
    cron: str | None
    last_run: Run | None
    metadata: dict[str, Any]
    next_at: str | None
    paused: bool
    prompt: str | list[dict[str, Any]]
    schedule_id: str
    session_id: str | None
    timezone: str
    user: str | None


class Secret(Model):
    """A value is never read back."""

    name: str


class SessionView(Model):
    agent: str
    deleted_at: str | None = None
    expires_at: str | None
    first_prompt: str | None
    forked_from: str | None
    key: str | None
    members: list[str] | None
    """Null unless it has been given members."""
    metadata: dict[str, Any]
    read_only: bool
    """The caller is one of its readers, and no more."""
    session_id: str
    shared_with: list[str]
    tag: str | None
    thread_id: str | None
    """The AG-UI thread that created it."""
    title: str | None
    updated_at: str
    user: str | None
    version: str | None
    """Set if an operator named it. Each turn has its own."""


class Subagent(Model):
    agent_id: str
    subpath: str


class TurnMessage(Message):
    """`agent_id` names the subagent whose message it is, and is null for the main agent's."""

    agent_id: str | None


class Unpacked(Model):
    """How many files and links an archive held, and their size in bytes."""

    files: int
    size: int


class Upload(Model):
    """PUT exactly `size` bytes to `url`, with no credentials, then pass `upload_id` on."""

    expires_at: str
    upload_id: str
    url: str


class Usage(Model):
    """Tokens, subagents included."""

    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class InheritedExchange(Model):
    """A prompt from before the session's first turn, and the events that it would have had."""

    events: list[Event]
    id: str
    """Stands for a turn's id in the events."""
    prompt: list[dict[str, Any]]
    """Empty if the history begins with no prompt."""
    stopped: bool = False
    """Its turn was cancelled."""


class SessionDetail(SessionView):
    cost_usd: float
    last_event_id: int
    remembered: list[str]
    """The tools that are always allowed."""
    tools: list[ClientTool]
    turns: int
    unfinished_turns: list[str]


class Spend(Model):
    cache_share: float
    """The share of input tokens that came from the cache."""
    cost_usd: float
    down: int
    failed: int
    seconds: float
    """How long the turns that have ended were running."""
    turns: int
    up: int
    usage: Usage


class TurnSummary(Model):
    agent: str
    cost_usd: float
    created_at: str
    error: Failure | None
    feedback: Feedback | None
    prompt: str
    """Its first 500 characters."""
    ratings: list[Feedback]
    session_id: str
    status: Status
    tenant: str
    turn_id: str
    user: str | None
    version: str | None


class Turn(Model):
    """A prompt and what came of it. Its events follow the event numbered `events_after`."""

    active_seconds: float = 0
    approvals: list[Approval] = Field([], validate_default=True)
    cancel_requested: bool = False
    cost_usd: float = 0
    created_at: str
    delay_reason: str | None = None
    delayed_until: str | None = None
    error: Failure | None = None
    events_after: int
    failed_attempts: int = 0
    feedback: Feedback | None = None
    """The rating of the session's user, or with none, the first of `ratings`."""
    finished_at: str | None = None
    invocations: int = 0
    joined: str | None = None
    last_event_id: int | None = None
    metadata: dict[str, Any] = {}
    model: str | None = None
    pending: Pending | None = None
    posted_by: str | None = None
    prompt: str | None = None
    ratings: list[Feedback] = Field([], validate_default=True)
    """One for each person who rated it. Only an operator gets the others'."""
    result: str | None = None
    rewound: bool = False
    schedule_id: str | None = None
    started_at: str | None = None
    status: Status
    structured_output: Any | None = None
    turn_id: str
    usage: Usage = Field(
        {
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": 0,
            "input_tokens": 0,
            "output_tokens": 0,
        },
        validate_default=True,
    )
    version: str | None = None
    warnings: list[Failure] = Field([], validate_default=True)


class UsageRow(Spend):
    """Only the name that the report is grouped by is set. A `version` comes with its `agent`."""

    agent: str | None = None
    day: str | None = None
    tenant: str | None = None
    user: str | None = None
    version: str | None = None


class WaitingTurn(Turn):
    session_id: str


class UsageReport(Model):
    """`total` is of every page."""

    cursor: str | None
    items: list[UsageRow]
    total: Spend
