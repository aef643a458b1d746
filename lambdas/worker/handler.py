"""Entry point. The dispatcher invokes it with a `Job`."""

import time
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
    from lambdas.turns.wakeups import Job
    from lambdas.worker import event_loop
    from lambdas.worker.agent import definition
    from lambdas.worker.invocation import warm, work
    from lambdas.worker.outcome import TurnError
    from store_adapter import (
        LeaseLostError,
        SessionBusyError,
        SessionNotFoundError,
        UnsavedTranscriptError,
    )

    with suppress(TurnError):  # each turn then fails with the cause
        definition()
    preload("dynamodb", "s3")


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> dict[str, str]:
    job = Job(**event)
    logger.set_correlation_id(job.correlation_id)
    logger.append_keys(
        function="worker", tenant=job.tenant, session_id=job.session_id, turn_id=job.turn_id
    )
    if job.format < 3:  # in the middle of a deploy: its dispatcher could not read what we write
        return {"outcome": "busy"}
    deadline = min(job.deadline, time.time() + context.get_remaining_time_in_millis() / 1000)
    try:
        event_loop.run(warm(job) if job.warm else work(job.but(deadline=deadline)))
    except SessionBusyError:
        return {"outcome": "busy"}
    except (LeaseLostError, SessionNotFoundError):
        logger.warning("Stopped: the session was deleted or taken over")
        return {"outcome": "fenced"}
    except UnsavedTranscriptError:
        count(Metric.UNSAVED_TRANSCRIPTS)
        raise
    return {"outcome": "done"}
