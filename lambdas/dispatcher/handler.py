"""Entry point. One message at a time, from the turn queue, its dead letters or the timers."""

import time
from typing import Any

from aws_lambda_powertools.utilities.data_classes import SQSEvent
from aws_lambda_powertools.utilities.typing import LambdaContext

from lambdas.dispatcher.dispatch import Dispatcher
from lambdas.runtime.settings import Dispatch
from lambdas.runtime.telemetry import logger, metrics
from lambdas.turns.wakeups import WakeUp
from store_adapter import SessionNotFoundError


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    for message in SQSEvent(event).records:
        wake_up = WakeUp.model_validate_json(message.body)
        logger.append_keys(function="dispatcher", session_id=wake_up.session_id)
        if wake_up.not_before is not None:
            wake_up.send_at(wake_up.not_before)
            continue
        try:
            dispatcher = Dispatcher(wake_up)
            if message.event_source_arn == Dispatch.read().dead_letter_queue_arn:
                dispatcher.give_up()
            else:
                dispatcher.run(until=time.time() + context.get_remaining_time_in_millis() / 1000)
        except SessionNotFoundError:
            logger.info("The session is gone")
