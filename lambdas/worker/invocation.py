"""One invocation, in order: take the lease, see how far the turn got, run it, record the result."""

import asyncio
import random
import time
from datetime import timedelta

from anyio.to_thread import run_sync

from lambdas.runtime.metrics import Metric
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import count, logger
from lambdas.tenants.repository import repository_for
from lambdas.turns.models import Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.states import Status
from lambdas.turns.wakeups import Job
from lambdas.worker.agent import HostedAgent
from lambdas.worker.cli.executable import cli_path
from lambdas.worker.cli.run import CliRun
from lambdas.worker.files.scratch import scratch_for
from lambdas.worker.job_check import check_job
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.outcome import (
    OutageError,
    Outcome,
    Stop,
    TurnError,
    apply_outcome,
    with_retry_limits,
)
from lambdas.worker.state import InvocationState
from lambdas.worker.transcript import recovery
from lambdas.worker.transcript.recorder import TurnRecorder
from store_adapter import LeaseLostError, SessionNotFoundError

STORE_RETRY_SECONDS = 30

_METRICS = {
    Status.COMPLETED: Metric.TURNS_COMPLETED,
    Status.FAILED: Metric.TURNS_FAILED,
    Status.RUNNING: Metric.HAND_OVERS,
}


async def warm(job: Job) -> None:
    """Load a session into this environment's cache. It takes no lease and changes nothing."""
    store = store_for(job.tenant, job.credentials)
    session = await run_sync(store.blocking.get, job.session_id)
    repository = repository_for(job.tenant, job.session_id, session.records)
    await asyncio.gather(run_sync(cli_path), run_sync(session.load), run_sync(repository.profile))


async def work(job: Job) -> None:
    """Take the session's lease, and go on only if the job's turn is still the one to run."""
    store = store_for(job.tenant, job.credentials, retry_seconds=STORE_RETRY_SECONDS)
    lease = timedelta(seconds=job.deadline - time.time())
    async with store.open_session(
        job.session_id, lease, token=job.lease_token, create=False
    ) as session:
        repository = repository_for(job.tenant, job.session_id, session.records)
        (ledger, turn), (profile, tools) = await asyncio.gather(
            run_sync(repository.oldest_unfinished, job.turn_id), run_sync(repository.profile)
        )
        if turn is None or turn.turn_id != job.turn_id:
            return
        expected = turn.job is not None if job.check else turn.status is not Status.WAITING
        if not expected:
            return
        with scratch_for(ledger.workspace_id, session.records.generation) as scratch:
            state = InvocationState(job, session, repository, ledger, turn, profile, tools, scratch)
            logger.append_keys(agent=state.context.agent)
            if turn.job:
                await check_job(state, turn.job)
                return
            state.start()
            try:
                await _run_and_record(state, await TurnRecorder.recover(state))
            finally:
                await asyncio.gather(state.started, return_exceptions=True)


async def _run_and_record(state: InvocationState, recorder: TurnRecorder) -> None:
    writing_events = state.stop_signal.in_background(recorder.write_events())
    try:
        try:
            outcome = await _run(state, recorder)
        except OutageError as error:
            outcome = Outcome(stop=Stop.THROTTLED, outage=error.failure)
        except TurnError as error:
            outcome = Outcome(failure=error.failure)
        outcome = with_retry_limits(outcome, state.turn, state.limits, time.time())
        if (await state.started).status is Status.RUNNING:
            await _record(state, recorder, outcome)
    except (LeaseLostError, SessionNotFoundError):
        # What was spent is counted, even though the session is no longer ours to write.
        await state.cli.closed()
        spent, records = recorder.meter.total, state.session.records
        await run_sync(state.budget.abandon, records, state.turn, spent.usd, spent.usage)
        raise
    finally:
        writing_events.cancel()
        await state.cli.closed()


async def _run(state: InvocationState, recorder: TurnRecorder) -> Outcome:
    """Start the CLI, unless the outcome is known without it."""
    turn, deadline = state.turn, state.deadline
    # None of these runs the definition's code, which may be what crashes.
    if turn.cancel_requested:
        return Outcome(stop=Stop.CANCELLED)
    if turn.doomed:
        return Outcome(failure=turn.doomed)
    if job := recorder.next_job:
        return Outcome(pending=job)

    seconds = deadline.stop_at - time.time()
    agent = await HostedAgent.make(state, seconds)
    # An earlier worker may have died after the answer was stored, and before the turn was marked.
    if answer := recovery.answer_in(recorder.transcript.own, structured=agent.structured):
        return Outcome(answer=answer)
    spent, own_cap = recorder.meter.total.usd, agent.agent.options.max_budget_usd
    allowance = Allowance.of(state.limits, state.ledger, turn, spent, own_cap)
    if allowance.exhausted:
        return Outcome(failure=allowance.exhausted)

    recorder.event_builder.thoughts_are = "reasoning" if agent.shows_reasoning else "note"
    recorder.announce_resumption()
    outcome = await CliRun(state, recorder, agent, allowance).run()
    if outcome.stop is Stop.OUT_OF_TIME and state.stop_at < deadline.stop_at:
        return Outcome(failure=allowance.out_of_time)
    return outcome


async def _record(state: InvocationState, recorder: TurnRecorder, outcome: Outcome) -> None:
    """Done means saved: the turn changes only after the whole transcript is stored."""
    await recorder.conclude(outcome)
    await state.session.flush()
    last_events = await recorder.event_writer.drain()
    if state.stop_signal.error:
        raise state.stop_signal.error
    seconds, jitter = time.time() - state.deadline.started, random.uniform(1, 1.25)
    heard, warnings, known = recorder.heard, recorder.warnings, recorder.meter.progress
    known["model"] = recovery.last_model(recorder.transcript.own)
    delivered = recorder.delivered_keys

    def change(queue: TurnQueue, turn: Turn) -> TurnQueue:
        if turn.working_since is None:  # this commit has landed already, and its reply was lost
            return queue
        queue = queue.emit(turn.turn_id, *last_events)
        progress = known | {"active_seconds": round(turn.active_seconds + seconds, 3)}
        progress["job_results"] = {
            key: it.but(content=None) if key in delivered else it
            for key, it in turn.job_results.items()
        }
        return apply_outcome(queue, turn, outcome, progress, heard, warnings, jitter)

    turn = await run_sync(state.repository.apply, change, state.turn.turn_id)
    code = turn.error.code if turn.error else None
    logger.info("Invocation ended", status=turn.status, code=code, seconds=round(seconds, 3))
    count(Metric.COST_USD, turn.cost_usd - state.turn.cost_usd)
    if metric := _METRICS.get(turn.status):
        count(metric)
