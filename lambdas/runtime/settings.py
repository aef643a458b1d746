"""Settings. Each is a CDK context key, and reaches a function as `BATON_<NAME>`."""

import json
import os
from datetime import timedelta
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

PROJECT = "baton"
"""The fixed `CLAUDE_CODE_PROJECT_DIR_NAME`, and so the project key of every stored session."""
DEFAULT_AGENT = "default"
"""The agent of whatever is stored with no agent's name, wherever it stands in `AGENTS`."""

TENANT_TAG = "tenant"
"""The session tag that confines the tenant role to one namespace."""
MAX_DELIVERIES = 4
"""A wake-up that fails this often becomes a dead letter."""
EVENT_SOURCE = "baton"
WEBHOOK_RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600, 7200, 14400, 28800)
"""The pause after each failed post. One more failure makes it a dead letter."""
TURN_ENDINGS = ["turn.completed", "turn.failed", "turn.cancelled"]
TRACED_TURNS = {"source": [EVENT_SOURCE], "detail-type": [*TURN_ENDINGS, "turn.waiting"]}
"""The pattern of the events that the tracer gets."""
MAX_WEBHOOK_RECEIVES = 1000
"""The notifier counts its attempts itself. SQS's count also grows when Lambda is throttled."""
VISIBILITY_FACTOR = 6
"""AWS asks that a queue hide a message for this many times its function's timeout."""

_DEFAULT_MODELS = {
    "sonnet": "claude-sonnet-5-6",
    "haiku": "claude-haiku-5-5",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}


class FromEnvironment(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def read(cls) -> Self:
        names = {name: f"BATON_{name.upper()}" for name in cls.model_fields}
        return cls(**{name: os.environ[key] for name, key in names.items() if key in os.environ})

    def environment(self) -> dict[str, str]:
        values = self.model_dump(exclude_none=True)
        return {f"BATON_{name.upper()}": str(value) for name, value in values.items()}


class Limits(FromEnvironment):
    """docs/deployment.md explains each one."""

    session_ttl_days: float = Field(default=30, ge=0)
    deleted_session_days: float = Field(default=7, ge=0)
    audit_days: float = Field(default=400, ge=0)
    worker_timeout_seconds: int = Field(default=840, ge=10)
    model_timeout_seconds: float = Field(default=120, gt=0)
    approval_timeout_seconds: float = Field(default=24 * 3600, gt=0)
    max_attempts: int = Field(default=3, ge=1)
    max_queued_turns: int = Field(default=25, ge=1, le=1000)
    max_turn_seconds: float = Field(default=4 * 3600, gt=0)
    max_session_seconds: float = Field(default=100 * 3600, gt=0)
    max_turn_cost_usd: float = Field(default=10, gt=0)
    max_session_cost_usd: float = Field(default=200, gt=0)
    max_workspace_mib: int = Field(default=512, ge=1, le=8192)
    max_workspace_files: int = Field(default=100_000, ge=1, le=1_000_000)
    max_memory_mib: int = Field(default=8, ge=1, le=256)
    # A rewind marks its turns in one transaction, which takes 100 actions.
    max_snapshots: int = Field(default=50, ge=1, le=80)
    max_throttled_seconds: float = Field(default=900, ge=0)
    max_tenant_turns: int = Field(default=10, ge=0, le=1000)
    tenant_budget_usd: float | None = Field(default=None, ge=0)

    @property
    def dispatcher_timeout_seconds(self) -> int:
        """The dispatcher outlives the worker, so that it sees how every invocation ends."""
        return self.worker_timeout_seconds + 30

    @property
    def ttl(self) -> timedelta | None:
        return timedelta(days=self.session_ttl_days) or None


class Access(FromEnvironment):
    """Who may call the API. Lists are separated by commas."""

    auth: Literal["iam", "jwt"] = "iam"
    jwt_issuer: str | None = Field(default=None, pattern=r"^https://\S+$")
    jwt_audience: str | None = None
    jwt_tenant_claim: str = "sub"
    jwt_operator_claim: str | None = Field(default=None, pattern=r"^\S+:.+$")
    jwt_staff_claim: str | None = Field(default=None, pattern=r"^\S+:.+$")
    session_access: Literal["tenant", "user"] = "user"
    cors_origins: str | None = None

    @model_validator(mode="after")
    def _jwt_is_complete(self) -> Self:
        if self.auth == "jwt" and not (self.jwt_issuer and split(self.jwt_audience)):
            raise ValueError("auth=jwt needs jwt_issuer and jwt_audience")
        if self.auth == "iam" and self.jwt_issuer:
            raise ValueError("jwt_issuer has no effect without auth=jwt")
        return self

    @property
    def origins(self) -> list[str]:
        return split(self.cors_origins)


class Models(BaseModel):
    """What the names "sonnet", "haiku", "opus" and "fable" mean.

    Unless each is pinned to a model of its own family, the CLI probes Bedrock for one every turn.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    sonnet_model: str | None = None
    haiku_model: str | None = None
    opus_model: str | None = None
    fable_model: str | None = None

    def pinned(
        self, provider: Literal["bedrock", "anthropic"], geography: str = "us"
    ) -> dict[str, str]:
        """Each name's model. On Bedrock a default is an inference profile of that `geography`."""
        prefix = f"{geography}.anthropic." if provider == "bedrock" else ""
        return {
            name: getattr(self, f"{name}_model") or prefix + default
            for name, default in _DEFAULT_MODELS.items()
        }

    def for_cli(
        self, provider: Literal["bedrock", "anthropic"], geography: str = "us"
    ) -> dict[str, str]:
        pinned = self.pinned(provider, geography)
        names = {f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL": each for name, each in pinned.items()}
        return {"ANTHROPIC_MODEL": pinned["sonnet"], **names}


class Agents(FromEnvironment):
    """The definition's names, separated by commas, for the functions that never import it."""

    agents: str = DEFAULT_AGENT
    agent_versions: str | None = None
    """A JSON object. It is None when the synth did not load the definition."""

    @property
    def names(self) -> list[str]:
        """A new session gets the first, unless it names another."""
        return split(self.agents)

    def versions_of(self, agent: str) -> list[str] | None:
        """None if they are not known."""
        return json.loads(self.agent_versions).get(agent, []) if self.agent_versions else None


class ConnectionSettings(FromEnvironment):
    """The names in the definition's `CONNECTIONS`, and the alias of the key for their tokens."""

    connections: str | None = None
    connections_key: str | None = None

    @property
    def names(self) -> list[str]:
        return split(self.connections)


class Storage(FromEnvironment):
    table_name: str
    bucket_name: str


class Encryption(FromEnvironment):
    """With no key of the team's, Parameter Store uses the one that AWS manages."""

    kms_key_arn: str | None = None


class Queues(FromEnvironment):
    queue_url: str
    timer_queue_url: str


class Dispatch(FromEnvironment):
    worker_function: str
    tenant_role_arn: str
    dead_letter_queue_arn: str


class Bus(FromEnvironment):
    """Every stage's events share the account's default bus."""

    stage: str


class Webhook(FromEnvironment):
    """With no URL there is no webhook. `webhook_secret` names a secret in Secrets Manager."""

    webhook_url: str | None = None
    webhook_secret: str | None = None
    webhook_queue_url: str | None = None
    webhook_dead_letters_url: str | None = None


class Traces(FromEnvironment):
    """With no endpoint there are no traces. The headers' secret is in Secrets Manager."""

    otlp_endpoint: str | None = Field(default=None, pattern=r"^https?://\S+$")
    otlp_headers_secret: str | None = None
    trace_content: bool = False

    @model_validator(mode="after")
    def _has_an_endpoint(self) -> Self:
        if (self.otlp_headers_secret or self.trace_content) and not self.otlp_endpoint:
            raise ValueError("otlp_headers_secret and trace_content need otlp_endpoint")
        return self


class TraceQueue(FromEnvironment):
    """The tracer's queue, if there is a tracer."""

    trace_queue_url: str | None = None


class ModelProvider(FromEnvironment):
    model_provider: Literal["bedrock", "anthropic"] = "anthropic"


class SchedulerTarget(FromEnvironment):
    """Where schedules are kept in EventBridge Scheduler, and how it sends their slots."""

    schedule_group: str
    schedule_role_arn: str
    slot_queue_arn: str
    slot_dead_letters_arn: str


class SlotQueue(FromEnvironment):
    """The scheduler function's queue, for slots that are near and requests for follow-ups."""

    slot_queue_url: str


class Host(FromEnvironment):
    """Where the worker finds its agent, its key and its disk."""

    agent_module: str = "lambdas.agent.definition"
    allowed_tools: str | None = None
    anthropic_secret: str | None = None
    scratch_dir: str = "/tmp/baton"


class Sandboxes(FromEnvironment):
    """A function is None if no agent needs it."""

    sandbox_function: str | None = None
    internet_sandbox_function: str | None = None
    transfer_bucket: str | None = None
    sandbox_shares_disk: bool | None = None
    """Only in a local stack, on a system that has no namespaces."""

    def function(self, *, internet: bool) -> str | None:
        return self.internet_sandbox_function if internet else self.sandbox_function


_STARTING_TURNS = (Queues, Access, Agents, SchedulerTarget, SlotQueue)
READS: dict[str, tuple[type[FromEnvironment], ...]] = {
    "api": (*_STARTING_TURNS, ConnectionSettings, Encryption),
    "stream": _STARTING_TURNS,
    "scheduler": _STARTING_TURNS,
    "dispatcher": (Queues, Dispatch, TraceQueue),
    "worker": (Host, ModelProvider, ConnectionSettings, Sandboxes),
    "janitor": (SchedulerTarget,),
    "notifier": (Bus, Webhook, SlotQueue),
    "tracer": (Bus, Traces, ModelProvider),
}
"""What each function is given besides `Limits` and `Storage`, in the template and locally."""


def variables_for(function: str, *settings: FromEnvironment) -> dict[str, str]:
    """Those of a deployment's `settings` that the function reads."""
    own = (it for it in settings if isinstance(it, (Limits, Storage, *READS[function])))
    return {name: value for each in own for name, value in each.environment().items()}


def describe(error: ValidationError) -> str:
    """One line that names each bad setting."""
    faults = ((*each["loc"], each["msg"].removeprefix("Value error, ")) for each in error.errors())
    return "; ".join(": ".join(map(str, fault)) for fault in faults)


def split(listed: str | None) -> list[str]:
    return [each.strip() for each in (listed or "").split(",") if each.strip()]
