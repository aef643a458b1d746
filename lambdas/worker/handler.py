"""Entry point. The dispatcher invokes it with a `WorkRequest`."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from lambdas.runtime import startup
from lambdas.worker.cli import executable

with startup.init_phase():
    # The CLI is unpacked in another thread while the SDK is imported. The two take about as long.
    executable.start_unpacking()

    with startup.models_built_on_first_use():
        import claude_agent_sdk  # noqa: F401  (most of its time goes on the models of `mcp`)
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from lambdas.runtime.metrics import Metric
    from lambdas.runtime.stores import preload
    from lambdas.runtime.telemetry import count, logger, metrics
    from lambdas.turns.wakeups import WorkRequest
    from lambdas.worker import event_loop, invocation, warming
    from lambdas.worker.agent.hosted import definition
    from lambdas.worker.cli import kept
    from lambdas.worker.files.scratch import Scratch
    from lambdas.worker.interfaces import Assignment, TurnStore
    from lambdas.worker.outcome import TurnError
    from lambdas.worker.stored.idle import idle
    from lambdas.worker.stored.turn import opened
    from store_adapter import (
        LeaseLostError,
        SessionBusyError,
        SessionNotFoundError,
        UnsavedTranscriptError,
    )

    with suppress(TurnError):  # each turn then fails with the cause
        definition()
    preload("dynamodb", "s3")

Work = Callable[[Assignment, TurnStore, Scratch], Awaitable[None]]


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(
    event: dict[str, Any], context: LambdaContext, work: Work = invocation.work
) -> dict[str, str]:
    request = WorkRequest(**event)
    logger.set_correlation_id(request.correlation_id)
    ids = {"tenant": request.tenant, "session_id": request.session_id, "turn_id": request.turn_id}
    logger.append_keys(function="worker", **ids)
    deadline = min(request.deadline, time.time() + context.get_remaining_time_in_millis() / 1000)
    try:
        event_loop.run(_serve(request.but(deadline=deadline), work), kept.tasks)
    except SessionBusyError:
        return {"outcome": "busy"}
    except (LeaseLostError, SessionNotFoundError):
        logger.warning("Stopped: the session was deleted or taken over")
        return {"outcome": "fenced"}
    except UnsavedTranscriptError:
        count(Metric.UNSAVED_TRANSCRIPTS)
        raise
    return {"outcome": "done"}


async def _serve(request: WorkRequest, work: Work) -> None:
    try:
        if request.warm:
            async with idle(request) as session:
                if session:
                    await warming.warm(session, session.scratch)
        else:
            async with opened(request) as stored:
                if stored:
                    await work(stored.assignment, stored, stored.scratch)
    finally:
        await kept.tidy()
