"""`build`'s `settings`, for editors and type checkers. docs/deployment.md explains each key."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

Listed = str | Sequence[str]
"""A list, or its items separated by commas."""


class BatonSettings(TypedDict, total=False):
    stage: str
    architecture: Literal["arm64", "x86_64"]
    python_version: str
    packaging: Literal["zip", "container"]
    streaming: bool
    agents: Listed | None
    connections: Listed | None
    lambda_max_timeout_seconds: int
    api_memory_mib: int
    stream_memory_mib: int
    worker_memory_mib: int
    worker_disk_mib: int | None
    worker_environment: Mapping[str, str]
    sandbox: bool
    sandbox_memory_mib: int
    sandbox_disk_mib: int | None
    max_concurrent_turns: int
    max_concurrent_streams: int | None
    requests_per_second: int
    kms_key_arn: str | None
    bucket_version_days: int
    webhook_url: str | None
    webhook_secret: str | None
    alarm_email: str | None
    log_retention_days: Literal[7, 14, 30, 90, 180, 365]

    auth: Literal["iam", "jwt"]
    jwt_issuer: str | None
    jwt_audience: Listed | None
    jwt_tenant_claim: str
    jwt_operator_claim: str | None
    jwt_staff_claim: str | None
    session_access: Literal["user", "tenant"]
    cors_origins: Listed | None

    model_provider: Literal["bedrock", "anthropic"]
    anthropic_secret: str | None
    sonnet_model: str | None
    haiku_model: str | None
    opus_model: str | None
    fable_model: str | None
    bedrock_geography: str | None

    session_ttl_days: float
    deleted_session_days: float
    audit_days: float
    worker_timeout_seconds: int
    model_timeout_seconds: float
    approval_timeout_seconds: float
    max_attempts: int
    max_queued_turns: int
    max_turn_seconds: float
    max_session_seconds: float
    max_turn_cost_usd: float
    max_session_cost_usd: float
    max_workspace_mib: int
    max_workspace_files: int
    max_memory_mib: int
    max_snapshots: int
    max_throttled_seconds: float
    max_tenant_turns: int
    tenant_budget_usd: float | None

    otlp_endpoint: str | None
    otlp_headers_secret: str | None
    trace_content: bool
