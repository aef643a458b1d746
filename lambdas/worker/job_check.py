"""A check on a job: its tool is called again, with no CLI and no model, while the turn waits."""

from contextlib import suppress

import anyio
from anyio.to_thread import run_sync

from lambdas.runtime.telemetry import logger
from lambdas.turns import jobs
from lambdas.turns.models import Pending
from lambdas.turns.queue import RefusedError
from lambdas.worker.agent import HostedAgent, turn_error_in
from lambdas.worker.outcome import OutageError, TurnError
from lambdas.worker.state import InvocationState
from lambdas.worker.tools import in_process, results
from lambdas.worker.tools.in_process import ServedCall
from lambdas.worker.tools.jobs import TOOL_REMOVED
from lambdas.worker.tools.results import CallResult

# A tool's exception ends its job, so it is tried three times: the fault may be a passing one.
_PAUSES = (0, 1, 3)


async def check_job(state: InvocationState, job: Pending) -> None:
    """The dispatcher has scheduled the next check, so one that fails need record nothing."""
    served = ServedCall(state.call(job.tool_use_id, str(job.key)))
    try:
        with anyio.fail_after(state.deadline.tool_seconds):
            result = await _call_again(state, job, served)
    except (TurnError, TimeoutError) as error:
        logger.warning("A job could not be checked", cause=type(error).__name__)
        return
    apply, turn_id = state.repository.apply, state.turn.turn_id
    if result:
        with suppress(RefusedError):  # a callback, the timeout or a cancel came first
            await run_sync(apply, jobs.answer, turn_id, str(job.key), jobs.result(*result))
        return
    every = served.wait and served.wait.check_every
    if every and every.total_seconds() != job.check_every:
        await run_sync(apply, jobs.schedule_check, turn_id, every.total_seconds())


def _log_warning(code: str, _message: str) -> None:
    logger.warning("A check has a warning", code=code)


async def _call_again(
    state: InvocationState, job: Pending, served: ServedCall
) -> CallResult | None:
    """None while the job is not finished."""
    agent = await HostedAgent.make(state, state.deadline.tool_seconds)
    files = state.checkpoints(agent, _log_warning)
    # What the tool writes is among the turn's changes, so the turn's snapshot must follow it.
    if changes := await run_sync(state.files.snapshot, state.turn):
        await run_sync(state.session.records.commit, *changes)
    await files.restore(agent.agent.workspace.ignore)

    for pause in _PAUSES:
        await anyio.sleep(pause)
        served.error = None
        result = await in_process.call_tool(
            agent.agent.options, job, served, state.credentials.redacted
        )
        if isinstance(outage := turn_error_in(served.error), OutageError):
            raise outage
        if served.error is None:
            break
    state.scratch.end_processes()
    try:
        await files.checkpoint()
    except TurnError as error:
        return results.unsaved(error.failure.message)
    return None if served.wait else result or TOOL_REMOVED
