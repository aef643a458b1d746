"""One invocation, in order: see how far the turn got, run it, and record the result."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from datetime import datetime

from lambdas.authoring import Call, Context
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import Limits
from lambdas.runtime.telemetry import count, logger
from lambdas.turns.models import ClientTool, Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.states import Status
from lambdas.worker.agent.context import context_of, idempotency_key
from lambdas.worker.agent.credentials import AgentCredentials
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.agent.versions import shown_as, version_for
from lambdas.worker.cli.run import CliRun
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Assignment, TurnStore
from lambdas.worker.job_check import JobCheck
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.limits.deadline import Deadline
from lambdas.worker.outcome import (
    Answered,
    Cancelled,
    Failed,
    Outcome,
    TurnError,
    Waiting,
    apply_outcome,
    outcome_of_error,
    with_retry_limits,
)
from lambdas.worker.shell.session import Shell
from lambdas.worker.stop_signal import StopSignal
from lambdas.worker.transcript import recovery
from lambdas.worker.transcript.recorder import TurnRecorder
from lambdas.worker.transcript.store import Transcript
from store_adapter import LeaseLostError, SessionNotFoundError

MakeAgent = Callable[[Context, str | None, list[ClientTool], float], Awaitable[HostedAgent]]

_METRICS = {
    Status.COMPLETED: Metric.TURNS_COMPLETED,
    Status.FAILED: Metric.TURNS_FAILED,
    Status.RUNNING: Metric.HAND_OVERS,
}


async def work(
    assignment: Assignment,
    store: TurnStore,
    scratch: Scratch,
    make_agent: MakeAgent = HostedAgent.make,
) -> None:
    logger.append_keys(agent=assignment.profile.agent)
    await _Invocation(assignment, store, scratch, make_agent).work()


class _Invocation:
    def __init__(
        self, assignment: Assignment, store: TurnStore, scratch: Scratch, make_agent: MakeAgent
    ) -> None:
        self._assignment, self._store, self._scratch = assignment, store, scratch
        self._make_agent = make_agent
        self._turn, profile = assignment.turn, assignment.profile
        self._credentials = AgentCredentials(store)
        seed = assignment.ledger.workspace_id
        self._version = version_for(
            profile.agent, self._turn.version, profile.version, store.history, seed
        )
        self._deadline = Deadline.until(assignment.deadline, time.time())
        self._stop_signal = StopSignal(scratch.end_processes)
        self._shell = Shell(store, scratch, self._stop_signal, self._deadline.stop_at)
        self._context = context_of(assignment, scratch, self._credentials, self._shell)
        self._run: CliRun | None = None

    async def work(self) -> None:
        started = asyncio.create_task(self._store.start(shown_as(self._version)))
        try:
            if job := self._turn.job:
                await started
                call = self._call(job.tool_use_id, str(job.key))
                check = JobCheck(
                    job, call, self._store, self._scratch, self._shell, self._credentials
                )
                await check.run(self._agent, self._deadline.tool_seconds)
            else:
                await self._run_and_record(await self._recover(), started)
        finally:
            await asyncio.gather(started, return_exceptions=True)

    async def _recover(self) -> TurnRecorder:
        """Read how far the last invocation got."""
        turn, store, ledger = self._turn, self._store, self._assignment.ledger
        transcript = Transcript(store, self._context.session_id, ledger.workspace_id, turn.turn_id)
        await transcript.make_whole()
        logged = []
        if turn.invocations or transcript.own:
            await transcript.read_subagents()
            logged = await store.published()
        recorder = TurnRecorder(
            turn,
            self._version,
            transcript,
            store,
            logged,
            new_call=lambda call_id, *same: self._call(
                call_id, idempotency_key(self._context, *same)
            ),
            stopped=lambda: self._stop_signal.stop,
            redactor=lambda: self._credentials.redactor,
        )
        if turn.failed_attempts or turn.working_since:  # an invocation has crashed
            await store.stop_earlier_commands()
        await recorder.recover()
        return recorder

    async def _run_and_record(self, recorder: TurnRecorder, started: asyncio.Task[Turn]) -> None:
        async def write_events() -> None:
            await asyncio.shield(started)
            await recorder.event_writer.run()

        writing_events = self._stop_signal.in_background(write_events())
        completed = False
        try:
            try:
                outcome = await self._outcome(recorder, started)
            except TurnError as error:
                outcome = outcome_of_error(error)
            outcome = with_retry_limits(outcome, self._turn, Limits.read(), time.time())
            if (await started).status is Status.RUNNING:
                await self._record(recorder, outcome)
                completed = isinstance(outcome, Answered)
        except (LeaseLostError, SessionNotFoundError):
            await self._close_cli()
            await self._store.abandon(recorder.meter.total)
            raise
        finally:
            writing_events.cancel()
            await self._close_cli(completed=completed)

    async def _outcome(self, recorder: TurnRecorder, started: Awaitable[Turn]) -> Outcome:
        """Start the CLI, unless the outcome is known without it."""
        turn, ledger = self._turn, self._assignment.ledger
        # None of these runs the definition's code, which may be what crashes.
        if turn.cancel_requested:
            return Cancelled()
        if turn.doomed:
            return Failed(turn.doomed)
        if job := recorder.next_job:
            return Waiting(job)
        agent = await self._agent(self._deadline.stop_at - time.time())
        # An earlier worker may have died after the answer was stored, and before it was recorded.
        if answer := recovery.answer_in(recorder.transcript.own, structured=agent.structured):
            return answer
        spent, own_cap = recorder.meter.total.usd, agent.agent.options.max_budget_usd
        allowance = Allowance.of(Limits.read(), ledger, turn, spent, own_cap)
        if allowance.exhausted:
            return Failed(allowance.exhausted)
        recorder.event_builder.thoughts_are = "reasoning" if agent.shows_reasoning else "note"
        recorder.announce_resumption()
        self._run = CliRun(
            turn=turn,
            ledger=ledger,
            agent=agent,
            context=self._context,
            store=self._store,
            scratch=self._scratch,
            shell=self._shell,
            recorder=recorder,
            stop_signal=self._stop_signal,
            deadline=self._deadline,
            allowance=allowance,
            credentials=self._credentials,
            version=self._version,
            started=started,
        )
        return await self._run.run()

    async def _record(self, recorder: TurnRecorder, outcome: Outcome) -> None:
        """Done means saved: the turn changes only after the whole transcript is stored."""
        await recorder.conclude(outcome)
        await self._store.flush()
        last_events = await recorder.event_writer.drain()
        if self._stop_signal.error:
            raise self._stop_signal.error
        seconds, jitter = time.time() - self._deadline.started, random.uniform(1, 1.25)
        heard, warnings, known = recorder.heard, recorder.warnings, recorder.meter.progress
        known["model"] = recovery.last_model(recorder.transcript.own)
        delivered = recorder.delivered_keys

        def finish(queue: TurnQueue, turn: Turn) -> TurnQueue:
            if turn.working_since is None:  # this commit has landed already, and its reply was lost
                return queue
            queue = queue.emit(turn.turn_id, *last_events)
            progress = known | {"active_seconds": round(turn.active_seconds + seconds, 3)}
            progress["job_results"] = {
                key: it.but(content=None, files=[]) if key in delivered else it
                for key, it in turn.job_results.items()
            }
            return apply_outcome(queue, turn, outcome, progress, heard, warnings, jitter)

        turn = await self._store.change(finish)
        code = turn.error.code if turn.error else None
        logger.info("Invocation ended", status=turn.status, code=code, seconds=round(seconds, 3))
        count(Metric.COST_USD, turn.cost_usd - self._turn.cost_usd)
        if metric := _METRICS.get(turn.status):
            count(metric)

    async def _agent(self, seconds: float) -> HostedAgent:
        tools = self._assignment.client_tools
        return await self._make_agent(self._context, self._version, tools, seconds)

    def _call(self, call_id: str, key: str) -> Call:
        """What `current_call()` gives."""

        def arrange(prompt: str, at: datetime) -> str:
            return self._store.follow_up(key, self._credentials.redacted(prompt), at)

        return Call(id=call_id, idempotency_key=key, context=self._context, arrange=arrange)

    async def _close_cli(self, *, completed: bool = False) -> None:
        if self._run:
            await self._run.close(completed=completed)
