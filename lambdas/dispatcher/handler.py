"""Entry point. One message at a time, from the turn queue, its dead letters or the timers."""

import time
from functools import partial
from typing import Any

from lambdas.runtime import startup
from store_adapter import despite

with startup.init_phase():
    from aws_lambda_powertools.utilities.data_classes import SQSEvent, SQSRecord
    from aws_lambda_powertools.utilities.typing import LambdaContext

    from lambdas.dispatcher.dispatch import Dispatcher
    from lambdas.dispatcher.warming import warm
    from lambdas.runtime.invoking import lambda_client
    from lambdas.runtime.settings import Dispatch, Queues
    from lambdas.runtime.stores import client, preload
    from lambdas.runtime.telemetry import logger, metrics
    from lambdas.tenants.fair_share_store import FairShare
    from lambdas.turns.wakeups import WakeUp
    from store_adapter import SessionNotFoundError, StoreUnavailableError

    preload("dynamodb", "sts")
    lambda_client()

OUTAGE_RETRY_SECONDS = 2


@logger.inject_lambda_context(clear_state=True, log_event=False)
@metrics.log_metrics
def handler(event: dict[str, Any], context: LambdaContext) -> None:
    for message in SQSEvent(event).records:
        until = time.time() + context.get_remaining_time_in_millis() / 1000
        try:
            _handle_or_postpone(message, until)
        except Exception:
            _redeliver_soon(message)
            raise


def _handle_or_postpone(message: SQSRecord, until: float) -> None:
    wake_up = WakeUp.model_validate_json(message.body)
    logger.append_keys(function="dispatcher", tenant=wake_up.tenant, session_id=wake_up.session_id)
    if wake_up.warm:
        return warm(wake_up)
    if wake_up.offers_place and int(message.attributes.approximate_receive_count) > 1:
        wake_up = wake_up.but(offers_place=False)
    try:
        _handle(wake_up, message.event_source_arn, until)
    except StoreUnavailableError as outage:
        # A new wake-up has all its deliveries left, so an outage makes no dead letter.
        logger.warning("Put off by an outage", cause=str(outage))
        again = wake_up.but(retry_of=None, offers_place=False)
        later = partial(again.send_at, time.time() + OUTAGE_RETRY_SECONDS)
        despite(StoreUnavailableError, call=later, seconds=10)


def _handle(wake_up: WakeUp, source: str, until: float) -> None:
    if wake_up.not_before is not None and wake_up.not_before <= time.time() + 1:
        wake_up.send()
        return
    dead = source == Dispatch.read().dead_letter_queue_arn
    try:
        dispatcher = Dispatcher(wake_up.tenant, wake_up.session_id)
        if wake_up.not_before is not None:
            dispatcher.renew_timer(wake_up.not_before)
        elif dead:
            dispatcher.handle_dead_letter(wake_up.retry_of)
        else:
            dispatcher.run(until, first=wake_up.first, offered_place=wake_up.offers_place)
    except SessionNotFoundError:
        logger.info("The session is gone")
        FairShare(wake_up.tenant).leave(wake_up.session_id, was_offered=wake_up.offers_place)
    except Exception as error:
        # Nothing can be done for this session, as when it is damaged. Its tenant's others go on.
        if dead and not isinstance(error, StoreUnavailableError):
            FairShare(wake_up.tenant).leave(wake_up.session_id)
        raise


def _redeliver_soon(message: SQSRecord) -> None:
    """Otherwise it stays hidden for a whole invocation's time, with its session stuck behind it."""
    account = Queues.read().queue_url.rpartition("/")[0]
    deliveries = int(message.attributes.approximate_receive_count)
    client("sqs").change_message_visibility(
        QueueUrl=f"{account}/{message.event_source_arn.rpartition(':')[2]}",
        ReceiptHandle=message.receipt_handle,
        VisibilityTimeout=min(2 ** (deliveries - 1), 300),
    )
