"""The records that a session holds beside its transcript.

These are stored, without the fields that have their defaults. So only add fields, and never
change a default. Whoever rewrites a record keeps the fields that it does not know.
"""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from lambdas.runtime.settings import DEFAULT_AGENT
from lambdas.runtime.times import timestamp
from lambdas.turns.changed_files import ChangedFile
from lambdas.turns.states import NEXT, Status

QUESTION_TOOL = "AskUserQuestion"
EVERYONE = "*"
MAX_KEY_CHARACTERS = 255
MAX_TURN_METADATA_BYTES = 1024
CLIENT_SERVER = "client"
"""The model sees a client tool as `mcp__client__<name>`."""

Prompt = str | list[dict[str, Any]]
EventType = Literal[
    "turn", "text_delta", "message", "tool_call", "tool_result", "compaction", "resumed", "redacted"
]
WhenBusy = Literal["queue", "reject", "interrupt", "steer"]
Row = list[Any]
"""A stored event: its type, turn, time and data. Its id follows from its place."""


def text_of(prompt: Prompt) -> str:
    """A prompt as a chat would show it. Media are named, not repeated."""

    def shown(block: dict[str, Any]) -> str:
        if block["type"] == "text":
            return str(block["text"])
        return f"[{block['type']}: {block.get('title') or block['source']['media_type']}]"

    return prompt if isinstance(prompt, str) else "\n\n".join(map(shown, prompt))


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Stored(Model):
    model_config = ConfigDict(extra="allow")

    def stored(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


class Usage(Stored):
    """Tokens, subagents included."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        return self.but(**{n: getattr(self, n) + getattr(other, n) for n in Usage.model_fields})


class Failure(Stored):
    """Why a turn failed, or what it warns of. `code` is for programs, `message` for people."""

    code: str
    message: str
    status: int | None = None
    """The HTTP status of the model's endpoint, if that was the cause."""


class Pending(Stored):
    """The tool call that a turn is waiting on. It is denied, or times out, at `expires_at`."""

    tool_use_id: str
    tool_name: str
    input: dict[str, Any]
    expires_at: str
    kind: Literal["approval", "question", "client_tool", "job"] = "approval"
    approvers: Literal["anyone", "operator"] = "anyone"
    setup: str | None = None
    """The sandbox's setup command, which allowing this call lets run too."""
    key: str | None = None
    """A job's name, which is its call's idempotency key."""
    check_at: str | None = None
    check_every: float | None = None
    """When the job's tool is next called, and the seconds between such checks."""

    def model_post_init(self, _context: object) -> None:
        if self.tool_name == QUESTION_TOOL:  # format 1 has no `kind`
            self.__dict__["kind"] = "question"


class Decision(Stored):
    """The answer to a pending call, as the worker needs it."""

    allow: bool
    reason: str | None = None
    answers: dict[str, str] | None = None
    input: dict[str, Any] | None = None
    """Replaces the call's own."""
    remember: bool = False
    content: Prompt | None = None
    """A client tool's or a job's result, until the transcript has it."""
    is_error: bool = False
    digest: str | None = None
    """Of `content`: tells a repeat from another result."""
    files: list[ChangedFile] = []
    more_files: int = 0
    """What the check that ended a job changed."""


def without_content(results: dict[str, Decision]) -> dict[str, Decision]:
    return {name: it.but(content=None, files=[]) for name, it in results.items()}


class Approval(Stored):
    """Who decided what. `input` is what was allowed to run, or denied. A timeout has no `by`."""

    tool_use_id: str
    tool_name: str
    input: dict[str, Any]
    decision: Literal["allow", "deny"]
    reason: str | None
    by: str | None
    at: str


class Feedback(Stored):
    """What someone who may direct the session thought of a turn."""

    rating: Literal["up", "down"]
    comment: str | None = None
    by: str | None = None
    at: str


class IdleInterval(Stored):
    """A time between two of a running turn's invocations, in epoch seconds, for its trace."""

    reason: str
    at: float
    until: float | None = None


class TurnView(Model):
    """A prompt and what came of it. Its events follow the event numbered `events_after`."""

    turn_id: str
    status: Status
    created_at: str
    events_after: int
    prompt: str | None = None
    posted_by: str | None = None
    metadata: dict[str, Any] = {}
    schedule_id: str | None = None
    started_at: str | None = None
    finished_at: str | None = None
    last_event_id: int | None = None
    delayed_until: str | None = None
    delay_reason: str | None = None
    cancel_requested: bool = False
    result: str | None = None
    structured_output: Any = None
    error: Failure | None = None
    warnings: list[Failure] = []
    pending: Pending | None = None
    approvals: list[Approval] = []
    joined: str | None = None
    rewound: bool = False
    version: str | None = None
    model: str | None = None
    feedback: Feedback | None = Field(
        default=None,
        description="The rating of the session's user, or with none, the first of `ratings`.",
    )
    ratings: list[Feedback] = Field(
        default=[],
        description="One for each person who rated it. Only an operator gets the others'.",
    )
    cost_usd: float = 0
    usage: Usage = Usage()
    active_seconds: float = 0
    invocations: int = 0
    failed_attempts: int = 0


class Turn(TurnView, Stored):
    """What callers see of a turn, and the bookkeeping that they do not."""

    correlation_id: str
    traceparent: str | None = None
    pauses: list[IdleInterval] = []
    inline_prompt: bool = False
    """`prompt` is all of it. Otherwise a record of its own has the blocks."""
    steering: bool = False
    """It is offered to the turn in front, which may take it in at a tool boundary."""
    history_length: int | None = None
    """The transcript's length just before the turn: where a rewind cuts."""
    input_schema: dict[str, Any] | None = None
    """Of the pending call's tool, where that is known."""
    decisions: dict[str, Decision] = {}
    job_results: dict[str, Decision] = {}
    """By each job's key. An approved call has its entry in `decisions` as well."""
    released_calls: list[str] = []
    """Deferred calls that have been let through. None is let through twice."""
    unlisted_usd: float = 0
    unlisted_usage: Usage = Usage()
    """What it has spent beyond the replies in its transcript: on compaction, for one."""
    throttled_since: float | None = None
    """Set while the model throttles it, or a secret store or an OAuth provider is down."""
    working_since: float | None = None
    """Set from an invocation's start until its outcome is recorded."""
    stalled_since: float | None = None
    """Set while no worker can be started for it."""
    doomed: Failure | None = None
    """It has crashed too often. One more invocation counts what it spent, and fails it so."""

    @property
    def number(self) -> int:
        return int(self.turn_id.partition("-")[0])

    @property
    def has_failed(self) -> bool:
        """A steering turn only repeats the failure of the turn that it joined."""
        return self.status is Status.FAILED and self.joined is None

    @property
    def job(self) -> Pending | None:
        return self.pending if self.pending and self.pending.kind == "job" else None

    def delayed(self, until: float | None, reason: str | None = None) -> Self:
        if until is None:
            return self.but(delayed_until=None, delay_reason=None)
        return self.but(delayed_until=timestamp(until), delay_reason=reason)

    @property
    def every_rating(self) -> list[Feedback]:
        """A turn that one person has rated stores only `feedback`."""
        return self.ratings or ([self.feedback] if self.feedback else [])

    def view(self) -> TurnView:
        return TurnView(**{name: getattr(self, name) for name in TurnView.model_fields})

    def to(self, status: Status, now: float | None = None, **changes: Any) -> Self:
        if status not in NEXT[self.status]:
            raise ValueError(f"A turn cannot go from {self.status} to {status}.")
        if status is Status.RUNNING:
            changes["started_at"] = self.started_at or timestamp(now)
        if status.final:
            results = without_content(self.job_results)
            changes |= {"finished_at": timestamp(now), "steering": False, "job_results": results}
        moved = {"status": status, "pending": None, "input_schema": None, **changes}
        return self.delayed(None).but(**moved)


class Posting(NamedTuple):
    """A request for a turn."""

    prompt: Prompt
    correlation_id: str
    when_busy: WhenBusy = "queue"
    key: str | None = None
    digest: str = ""
    """Of the request, to tell its repeat from another request with the same `key`."""
    last_turn: str | None = None
    """The newest turn that the caller has seen. No newer one is cancelled or undone."""
    posted_by: str | None = None
    schedule_id: str | None = None
    traceparent: str | None = None
    metadata: dict[str, Any] | None = None


class Ledger(Stored):
    """A session's one live record. Every change to a turn or the event log is conditional on it.

    It says enough that a follower, and a worker that polls for a cancel, read nothing else.
    """

    workspace_id: str
    """Names the workspace's directory. Forks share it, because transcripts record paths."""
    created_at: str
    origin: str | None = None
    """A digest of the request that created the session."""
    agent: str = DEFAULT_AGENT
    user: str | None = None
    key: str | None = None
    """Copies of the profile's, which never change, for what is counted and told of each turn."""
    has_members: bool = False
    """Once it is set, it stays."""
    turns: int = 0
    events: int = 0
    unfinished: list[str] = []
    waiting: str | None = None
    cancelling: str | None = None
    steering: list[str] = []
    remembered: list[str] = []
    """Tools that a person allowed for the rest of the session."""
    remembered_by_user: list[str] = []
    """Those of them that no operator allowed."""
    sandboxes: int = 0
    """How often the session has been given a new sandbox."""
    cost_usd: float = 0
    active_seconds: float = 0
    tail: list[Row] = []
    """The newest events."""
    published: str | None = None
    """Names the worker's latest events, so that after a lost reply it knows if they landed."""

    def stored(self) -> dict[str, Any]:
        """One with no `tail` would be taken for format 1."""
        return {**super().stored(), "tail": self.tail}

    def without_remembered(self, tools: Collection[str]) -> Self:
        return self.but(
            remembered=[it for it in self.remembered if it not in tools],
            remembered_by_user=[it for it in self.remembered_by_user if it not in tools],
        )

    def remembers(self, tool: str, approvers: str) -> bool:
        """The agent may have come to need an operator since a user allowed the tool."""
        outranked = approvers == "operator" and tool in self.remembered_by_user
        return tool in self.remembered and not outranked

    @property
    def idle(self) -> bool:
        """Nothing will happen until a caller acts or an approval times out."""
        return not self.unfinished or self.waiting is not None


class Profile(Stored):
    """Whom a session is for."""

    agent: str = DEFAULT_AGENT
    user: str | None = None
    metadata: dict[str, Any] = {}
    shared_with: list[str] = []
    """The users who may read the session. "*" is the whole tenant."""
    members: list[str] | None = None
    """Those who may also post to it. Once it is a list it stays one, though it may be empty."""
    key: str | None = None
    """Its creator's own name for it."""
    thread_id: str | None = None
    """The AG-UI thread that made the session."""
    version: str | None = None
    """The version of its agent, if an operator named one."""
    forked_from: str | None = None

    @property
    def readers(self) -> set[str]:
        """Members too."""
        return {*self.shared_with, *(self.members or ())}

    def has_member(self, user: str | None) -> bool:
        return user is not None and not {user, EVERYONE}.isdisjoint(self.members or ())

    def acts_for(self, turn: Turn) -> str | None:
        """Whose connections and follow-ups the turn has."""
        return self.user if self.members is None else turn.posted_by


class ClientTool(Stored):
    """A tool that the caller runs."""

    name: str
    description: str
    input_schema: dict[str, Any]


class Event(Model):
    """Something that happened in a session. Ids count from 1 without gaps."""

    id: int
    type: EventType
    turn_id: str
    created_at: str
    data: dict[str, Any]
