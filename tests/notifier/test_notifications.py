"""Through the whole stack: what is told, and that neither a crash nor a receiver loses it."""

import json
import threading
from datetime import timedelta

import pytest

from baton import Client
from baton.cli.stack.webhooks import move_all
from baton.local.notifications import DEAD_LETTERS, QUEUE
from baton.local.serving import Response
from baton.local.stack import STORAGE
from lambdas.runtime.settings import WEBHOOK_RETRY_SECONDS
from lambdas.tenants import outbox
from tests.kit.director import bash
from tests.kit.receiver import Rule, receiving
from tests.kit.rig import PATIENCE, eventually, rigged


@pytest.fixture(scope="module")
def receiver():
    with receiving() as running:
        yield running


@pytest.fixture(scope="module")
def rig(receiver):
    with rigged(webhook_url=receiver.url) as running:
        yield running


@pytest.fixture(scope="module")
def rule(rig):
    return Rule(rig.stack.emulator)


def at_least(count, read):
    return eventually(lambda: len(found := read()) >= count and found)


def unsent(rig, tenant="default"):
    return rig.stack.emulator.client("dynamodb").query(
        TableName=STORAGE.table_name,
        KeyConditionExpression="pk = :pk",
        ExpressionAttributeValues={":pk": {"S": outbox.OUTBOX.of(tenant)}},
    )["Items"]


def test_each_rest_of_a_turn_reaches_the_webhook_and_the_bus(rig, receiver, rule):
    session = Client(rig.stack.url, tenant="auth0|a b").create_session(user="Zoë", key="C1/1")
    metadata = {"ts": "1.5", "text": "é" * 480}
    first = session.run(rig.plan(bash("true"), "the secret answer"), metadata=metadata)
    cancelled = session.cancel(session.send("Never mind.", metadata=metadata))
    assert session.wait(session.allow(first), timeout=PATIENCE).status == "completed"
    session.delete()  # at once, and still nothing is lost

    posts = at_least(3, lambda: receiver.posts(session.id))
    assert sorted((it["type"], it["data"].pop("turn_id")) for it in posts) == [
        ("turn.cancelled", cancelled.turn_id),
        ("turn.completed", first.turn_id),
        ("turn.waiting", first.turn_id),
    ]
    owner = {"tenant": "auth0|a b", "session_id": session.id, "agent": "default", "user": "Zoë"}
    owner |= {"key": "C1/1", "metadata": metadata}
    assert all(it.keys() == {"id", "type", "timestamp", "data"} for it in posts)
    assert [it["data"] for it in posts] == [owner] * 3
    events = at_least(3, lambda: rule.events(session.id))
    assert {(it["detail-type"], it["detail"]["id"]) for it in events} == {
        (it["type"], it["id"]) for it in posts
    }
    assert all(owner.items() <= it["detail"].items() for it in events)


def test_a_notifier_that_fails_at_any_step_loses_nothing(rig, receiver, rule, session):
    traps = [
        rig.trap("notifier", "kill", call) for call in ("PutEvents", "SendMessage", "DeleteItem")
    ]
    traps.append(rig.trap("notifier", "server_error", "PutEvents"))
    turn = rig.complete(session)
    posts = at_least(1, lambda: receiver.posts(session.id))
    eventually(lambda: not unsent(rig))
    assert all(map(rig.has_sprung, traps))
    assert (posts[0]["type"], posts[0]["data"]["turn_id"]) == ("turn.completed", turn.turn_id)
    ids = [it["detail"]["id"] for it in rule.events(session.id)]
    assert {*ids} == {it["id"] for it in receiver.posts(session.id)} == {posts[0]["id"]}


def test_a_receiver_that_hangs_delays_no_turn_and_no_other_post(rig, receiver):
    stuck, other = rig.session(), rig.session()
    release, sqs = threading.Event(), rig.stack.emulator.client("sqs")
    receiver.answers[stuck.id] = [lambda: release.wait(PATIENCE) and Response(204)]
    rig.complete(other)
    [post] = at_least(1, lambda: receiver.posts(other.id))
    rig.complete(stuck)
    at_least(1, lambda: receiver.posts(stuck.id))
    sqs.send_message(
        QueueUrl=sqs.get_queue_url(QueueName=QUEUE)["QueueUrl"], MessageBody=json.dumps(post)
    )
    at_least(2, lambda: receiver.posts(other.id))
    # Sent one by one, the second post would have come only after the first had been given up.
    assert rig.sent_timers(stuck.id) == []
    release.set()
    rig.stack.functions["notifier"].wait_until_idle()
    assert len(receiver.posts(stuck.id)) == 1


def test_what_a_tenant_forges_in_its_outbox_neither_speaks_for_another_nor_blocks(rig, receiver):
    tenant, victim = rig.tenant(), "11111111-2222-3333-4444-555555555555"
    owner = {"tenant": "default", "session_id": victim, "agent": None, "user": None}
    forged = {**owner, "at": 1.8e9, "turns": {"000001-0123456789ab": "failed"}}
    no_such_day = {**forged, "tenant": tenant, "at": 1e99}
    texts = [json.dumps(forged), json.dumps(no_such_day), "{", "[" * 20_000, "1" * 30_000]
    # Ten events with this name are more than EventBridge takes in one request.
    turns = {f"{number:06}-0123456789ab": "failed" for number in range(10)}
    huge = {**forged, "tenant": tenant, "user": "😀" * 20_000, "turns": turns}
    texts.append(json.dumps(huge, ensure_ascii=False))
    for number, notice in enumerate([*({"S": text} for text in texts), {"N": "1"}]):
        key = {"pk": {"S": outbox.OUTBOX.of(tenant)}, "sk": {"S": f"notice/{number}"}}
        rig.stack.emulator.client("dynamodb").put_item(
            TableName=STORAGE.table_name, Item={**key, "notice": notice}
        )
    session = Client(rig.stack.url, tenant=tenant).create_session()
    rig.complete(session)
    at_least(1, lambda: receiver.posts(session.id))
    eventually(lambda: not unsent(rig, tenant))
    assert receiver.posts(victim) == []
    causes = [
        it["cause"]["S"] for it in rig.items(tenant) if it["pk"]["S"] == outbox.SET_ASIDE.of()
    ]
    assert len(causes) == len(texts) + 1
    assert "A name in the notice has more than 512 characters." in causes


def test_an_event_that_eventbridge_will_never_take_is_set_aside_and_still_posted(rig, receiver):
    tenant = rig.tenant()
    session = Client(rig.stack.url, tenant=tenant).create_session()
    rig.trap("notifier", "invalid", "PutEvents", session.id)
    rig.complete(session)
    at_least(1, lambda: receiver.posts(session.id))
    eventually(lambda: not unsent(rig, tenant))
    [kept] = (it for it in rig.items(tenant) if it["pk"]["S"] == outbox.SET_ASIDE.of())
    assert kept["cause"]["S"] == "EventBridge answered ValidationException."


def test_a_webhook_that_fails_every_attempt_is_kept_and_can_be_replayed(rig, receiver):
    """It comes last, because no signature verifies once the stack's clock is ahead of ours."""
    session, attempts = rig.session(), len(WEBHOOK_RETRY_SECONDS) + 1
    elsewhere = Response(307, headers={"Location": f"{receiver.url}/elsewhere"})
    receiver.answers[session.id] = [lambda: elsewhere, 404, *[503] * (attempts - 2)]
    rig.complete(session)
    sqs = rig.stack.emulator.client("sqs")
    dead, queue = (sqs.get_queue_url(QueueName=it)["QueueUrl"] for it in (DEAD_LETTERS, QUEUE))

    def posts():
        own = (it for it in list(receiver.requests) if session.id.encode() in it.body)
        return [(it.headers["webhook-id"], it.body) for it in own]

    def dead_letters():
        found = sqs.get_queue_attributes(QueueUrl=dead, AttributeNames=["All"])["Attributes"]
        return int(found["ApproximateNumberOfMessages"])

    for _ in range(attempts - 1):
        assert dead_letters() == 0
        rig.stack.advance(timedelta(hours=10))
    assert dead_letters() == 1
    assert len(posts()) == attempts
    assert move_all(sqs, dead, queue) == 1
    assert len(set(at_least(attempts + 1, posts))) == 1
    assert {it.target for it in receiver.requests} == {"/hooks"}
    assert dead_letters() == 0
