"""One attempt to post, in this process: its deadline, its signatures and the pause after it."""

import base64
import threading
import uuid

import pytest
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from baton.local import notifications
from baton.local.serving import Response
from baton_client import BatonError
from lambdas.notifier import webhook
from lambdas.runtime.settings import WEBHOOK_RETRY_SECONDS
from lambdas.runtime.stores import client
from lambdas.tenants.outbox import Notification
from tests.kit.receiver import receiving

OLD, NEW = (f"whsec_{base64.b64encode(text * 8).decode()}" for text in (b"old", b"new"))


@pytest.fixture
def attempt(emulator, monkeypatch):
    """Makes one attempt with the given answer. Returns the pause that it asked SQS for, if any."""
    session_id, pauses = str(uuid.uuid4()), []

    def run(answer, url=None):
        settings, _ = notifications.webhook(emulator, url or receiver.url, f"{OLD} {NEW}")
        for name, value in (settings.environment() | {"AWS_ENDPOINT_URL": emulator.url}).items():
            monkeypatch.setenv(name, value)
        client("sqs").meta.events.register(
            "provide-client-params.sqs.ChangeMessageVisibility",
            lambda params, **_: pauses.append(params["VisibilityTimeout"]),
        )
        receiver.answers[session_id] = [answer]
        data = {"session_id": session_id}
        webhook.enqueue(Notification(id="msg_1", type="turn.failed", timestamp="now", data=data))
        queue = {"QueueUrl": settings.webhook_queue_url}
        [message] = client("sqs").receive_message(**queue, AttributeNames=["All"])["Messages"]
        record = {name[0].lower() + name[1:]: value for name, value in message.items()}
        assert webhook.deliver(SQSRecord(record)) == (not pauses)
        client("sqs").delete_message(**queue, ReceiptHandle=message["ReceiptHandle"])
        return pauses[0] if pauses else None

    client.cache_clear()
    with receiving() as receiver:
        run.posts = lambda key: receiver.posts(session_id, key)
        yield run
    client.cache_clear()


def test_while_a_key_is_replaced_either_one_verifies(attempt):
    assert attempt(200) is None
    assert len(attempt.posts(OLD)) == len(attempt.posts(NEW)) == 1


def test_a_receiver_that_is_down_is_tried_again(attempt):
    with receiving() as gone:
        pass
    assert attempt(200, gone.url) == WEBHOOK_RETRY_SECONDS[0]


def test_a_receiver_that_never_answers_is_given_up_on(attempt, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    release = threading.Event()
    assert attempt(lambda: release.wait(60) and Response(200)) == WEBHOOK_RETRY_SECONDS[0]
    release.set()


def test_retries_start_within_30_seconds_and_go_on_for_hours():
    pauses = [webhook.pause_after(attempt) for attempt in range(1, len(WEBHOOK_RETRY_SECONDS) + 2)]
    assert webhook.TIMEOUT_SECONDS + pauses[0] < 30
    assert pauses[:-1] == sorted(pauses[:-1])
    assert 8 * 3600 < sum(pauses) < 24 * 3600
    assert max(pauses) < 12 * 3600  # the longest that SQS hides a message


@pytest.mark.parametrize(
    ("url", "key", "cause"),
    [
        ("127.0.0.1:9000", None, "takes a URL"),
        ("http://127.0.0.1:9", "whsec_", "base64"),
        ("http://127.0.0.1:9", "whsec_a", "base64"),
        (None, NEW, "no effect"),
    ],
)
def test_a_bad_flag_of_baton_serve_is_named(emulator, url, key, cause):
    with pytest.raises(BatonError, match=cause):
        notifications.webhook(emulator, url, key)
