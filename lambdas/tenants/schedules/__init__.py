"""A tenant's schedules: what one is, and what Scheduler sends when it is due."""

import hashlib
from datetime import datetime
from typing import Any

from pydantic import Field

from lambdas.runtime.settings import DEFAULT_AGENT
from lambdas.tenants.schedules import timing
from lambdas.turns.models import Failure, Model, Prompt, Stored
from store_adapter import encode

MAX_SCHEDULES = 100
SCHEDULED_TIME = "<aws.scheduler.scheduled-time>"


class TooManySchedulesError(Exception):
    pass


class LastRun(Stored):
    """`at` is the slot's time, or the request's. With an `error`, no turn was started."""

    at: str
    session_id: str | None = None
    turn_id: str | None = None
    error: Failure | None = None


class Schedule(Stored):
    schedule_id: str
    tenant: str
    digest: str
    """Of the request that made it."""
    cron: str | None = None
    at: str | None = None
    timezone: str = "UTC"
    prompt: Prompt
    agent: str = DEFAULT_AGENT
    user: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)
    session_id: str | None = None
    arranged_by_turn: str | None = None
    """Set for a follow-up: the turn whose tool asked for it."""
    paused: bool = False
    last_run: LastRun | None = None

    def next_after(self, now: datetime) -> datetime | None:
        if self.paused:
            return None
        if self.cron:
            return timing.next_slot(self.cron, self.timezone, now)
        at = datetime.fromisoformat(str(self.at))
        return at if at > now else None

    def counts(self, now: datetime) -> bool:
        """Toward the tenant's limit. Follow-ups have limits of their own, in their session."""
        return not self.arranged_by_turn and (not self.at or datetime.fromisoformat(self.at) > now)

    @property
    def has_yet_to_run(self) -> bool:
        """A follow-up is not counted: it must be due before its session could expire."""
        has_run = self.at and self.last_run and self.last_run.at >= self.at
        return not (self.arranged_by_turn or has_run)

    @property
    def entry(self) -> str:
        """Its name in Scheduler. Two requests that race for one id have an entry each."""
        parts = [encode(self.tenant), self.schedule_id, self.digest]
        return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:40]


class Slot(Model):
    """What Scheduler sends when a schedule is due. It holds ids and times, and no prompt."""

    namespace: str
    schedule_id: str
    entry: str
    entered_at: float
    at: str = SCHEDULED_TIME
