"""Sends an outbox's notices to EventBridge and the webhook's queue, and then deletes them."""

import json
from typing import Any

from botocore.exceptions import ClientError

from lambdas.notifier import webhook
from lambdas.runtime.metrics import Metric
from lambdas.runtime.settings import EVENT_SOURCE, Bus, SlotQueue
from lambdas.runtime.stores import client
from lambdas.runtime.telemetry import count, logger
from lambdas.tenants import outbox
from lambdas.tenants.outbox import FollowUpRequest, Notification

_EVENTS_PER_REQUEST = 10
# EventBridge would answer the same to any retry.
_PERMANENT = {"InvalidArgument", "MalformedDetail", "ValidationException"}


class NotPublishedError(Exception):
    pass


def drain(name: str) -> None:
    """An outage leaves the rest in the outbox, and the stream calls the function again.

    A notice that can never be sent is set aside, or it would block every tenant on its shard.
    """
    for item in outbox.unsent(name):
        if cause := _send(item):
            logger.error("Set aside a notice that cannot be sent", outbox=name, cause=cause)
            count(Metric.NOTICES_SET_ASIDE)
            outbox.set_aside(item, cause)
        outbox.remove(item)


def _send(item: dict[str, Any]) -> str | None:
    """Gives the cause if some of it can never be sent."""
    try:
        parsed = outbox.parse(item)
    except ValueError as error:
        return str(error)
    if isinstance(parsed, FollowUpRequest):
        body = json.dumps(parsed.model_dump())
        client("sqs").send_message(QueueUrl=SlotQueue.read().slot_queue_url, MessageBody=body)
        return None
    return _notify(parsed)


def _notify(notifications: list[Notification]) -> str | None:
    codes: set[str] = set()
    for start in range(0, len(notifications), _EVENTS_PER_REQUEST):
        codes |= _publish(notifications[start : start + _EVENTS_PER_REQUEST])
    cause = f"EventBridge answered {', '.join(sorted(codes))}." if codes else None
    if codes - _PERMANENT:
        raise NotPublishedError(cause)
    for notification in notifications:
        webhook.enqueue(notification)
    count(Metric.NOTIFICATIONS, len(notifications))
    return cause


def _publish(notifications: list[Notification]) -> set[str]:
    """Gives the codes of any errors."""
    stage = Bus.read().stage
    entries = [
        {
            "Source": EVENT_SOURCE,
            "DetailType": each.type,
            "Detail": json.dumps(
                {**each.data, "id": each.id, "timestamp": each.timestamp, "stage": stage}
            ),
        }
        for each in notifications
    ]
    try:
        results = client("events").put_events(Entries=entries)["Entries"]
    except ClientError as error:
        return {error.response["Error"]["Code"]}
    return {each["ErrorCode"] for each in results if each.get("ErrorCode")}
