"""The state of one invocation, which every part of the worker is given."""

import asyncio
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from anyio.to_thread import run_sync

from lambdas.authoring import Call, Context
from lambdas.runtime.settings import Host, Limits
from lambdas.tenants import follow_ups
from lambdas.turns import changes
from lambdas.turns.models import ClientTool, Ledger, Profile, Turn
from lambdas.turns.repository import TurnRepository
from lambdas.turns.wakeups import Job
from lambdas.worker.agent import HostedAgent
from lambdas.worker.cli.client import CliClient
from lambdas.worker.credentials import AgentCredentials
from lambdas.worker.files.checkpoints import Checkpoints
from lambdas.worker.files.memory import Memory
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.files.session_files import SessionFiles
from lambdas.worker.limits.budget import BudgetCheck
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.limits.deadline import Deadline
from lambdas.worker.stop_signal import StopSignal
from lambdas.worker.versions import first_version, shown_as, version_for
from store_adapter import Session

if TYPE_CHECKING:
    from lambdas.worker.replay import Replay


@dataclass
class InvocationState:
    """`ledger` and `turn` are as they were when the lease was taken.

    Attributes:
        version: Which of the agent's `Versions` runs. None if it has none.
        stop_at: When the CLI is interrupted: at the deadline, or earlier at a cap on time.
        ready: Set once the files are restored and the budget is checked, so that tools may run.
        started: The commit that marks the turn as running. The CLI boots while it is under way.
    """

    job: Job
    session: Session
    repository: TurnRepository
    ledger: Ledger
    turn: Turn
    profile: Profile
    client_tools: list[ClientTool]
    scratch: Scratch

    def __post_init__(self) -> None:
        job, turn, scratch = self.job, self.turn, self.scratch
        self.limits = limits = Limits.read()
        self.replay = _replay(job.session_id, scratch)
        self.credentials = AgentCredentials(job, self.profile.user)
        self.context: Context = Context(
            tenant=job.tenant,
            user=self.profile.user,
            agent=self.profile.agent,
            metadata=deepcopy(self.profile.metadata),
            session_id=job.session_id,
            turn_id=job.turn_id,
            workspace=scratch.workspace,
            memory_dir=scratch.memory,
            replaying=self.replay is not None,
            read_secret=self.credentials.secret,
            read_token=self.credentials.token,
        )
        self.version = self._choose_version()
        self.deadline = Deadline.until(job.deadline, time.time())
        seconds_left = Allowance.of(limits, self.ledger, turn, turn.cost_usd).seconds
        self.stop_at = min(self.deadline.stop_at, self.deadline.started + seconds_left)
        self.files = SessionFiles(self.session.records, scratch, limits, self.credentials.scrubbed)
        self.budget = BudgetCheck(job, self.ledger)
        self.stop_signal = StopSignal(scratch.end_processes)
        self.cli = CliClient(self.stop_signal, self.stop_at, limits.model_timeout_seconds)
        self.ready = asyncio.Event()

    def start(self) -> None:
        """Begin the commit that marks the turn as running, with what a rewind will need."""

        def commit() -> Turn:
            snapshot, length = self.files.snapshot(self.turn), len(self.session.history)
            start = partial(changes.start, history_length=length, version=shown_as(self.version))
            return self.repository.apply_with(snapshot, start, self.turn.turn_id)

        self.started = asyncio.create_task(run_sync(commit))

    def call(self, call_id: str, key: str) -> Call:
        """What `current_call()` gives."""

        def arrange(prompt: str, at: datetime) -> str:
            if self.replay:
                return "replay"
            job, records = self.job, self.session.records
            prompt = self.credentials.redacted(prompt)
            return follow_ups.arrange(
                records, job.tenant, job.session_id, self.turn, key=key, prompt=prompt, at=at
            )

        return Call(id=call_id, idempotency_key=key, context=self.context, arrange=arrange)

    def checkpoints(self, agent: HostedAgent, warn: Callable[[str, str], None]) -> Checkpoints:
        kind = _UnsavedMemory if self.replay else Memory
        memory = kind(
            self.job,
            self.context,
            agent.agent.memory,
            self.session.records,
            self.credentials.scrubbed,
        )
        return Checkpoints(self.files, memory, warn)

    def _choose_version(self) -> str | None:
        if self.replay:
            return self.replay.version or first_version(self.context.agent)
        history, seed = self.session.history, self.ledger.workspace_id
        return version_for(self.context.agent, self.turn, self.profile.version, history, seed)


class _UnsavedMemory(Memory):
    """Starts empty and is never stored, so that a replay sees no other run's memory."""

    def restore(self) -> None:
        self._context.memory_dir.mkdir(exist_ok=True)


def _replay(session_id: str, scratch: Scratch) -> "Replay | None":
    if (recordings := Host.read().replay_dir) is None:
        return None
    from lambdas.worker.replay import Replay  # a deployed worker never needs it

    return Replay.of(recordings, session_id, scratch.root)
