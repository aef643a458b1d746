"""No emulator restores a table to a moment, so a copy made at that moment stands in."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from baton import recovery
from lambdas.runtime.settings import PROJECT
from lambdas.tenants.schedules import Schedule
from lambdas.tenants.schedules.store import SCHEDULES
from lambdas.turns import changes
from lambdas.turns.models import Posting
from lambdas.turns.repository import TurnRepository
from store_adapter import Put, create_resources
from tests.kit.world import entry, noise


@pytest.fixture
def recover(world, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ENDPOINT_URL", world.emulator.url)
    monkeypatch.setattr(recovery.boto3, "client", lambda name, **_: world.emulator.client(name))
    create_resources(f"{world.name}-restored", world.name, world.dynamodb, world.s3)

    def run(at, apply=True, restored=f"{world.name}-restored"):
        recovery.main(world.name, world.name, restored, at, apply)
        return capsys.readouterr().out

    return run


def keep_versions(world):
    world.s3.put_bucket_versioning(Bucket=world.name, VersioningConfiguration={"Status": "Enabled"})
    rule = {"Status": "Enabled", "Filter": {}, "NoncurrentVersionExpiration": {"NoncurrentDays": 7}}
    world.s3.put_bucket_lifecycle_configuration(
        Bucket=world.name, LifecycleConfiguration={"Rules": [rule]}
    )


def snapshot(world):
    for item in (items := world.items()):
        world.dynamodb.put_item(TableName=f"{world.name}-restored", Item=item)
    return items, datetime.now(UTC)


def test_a_purged_session_comes_back_whole_and_what_came_later_goes(world, recover):
    keep_versions(world)
    store, history = world.host().blocking, [entry("a", text=noise(500_000))]
    lost, grown = (store.create(name, Put("note", noise(100_000)))[0] for name in ("lost", "grown"))
    for session in (lost, grown):
        session.append(history)
    objects, (items, at) = set(world.objects()), snapshot(world)

    list(store.erase())
    store.create("grown")[0].append([entry("b")])
    store.create("new")
    damaged = world.items()
    assert world.objects() == []

    assert f"objects to bring back: {len(objects)}" in recover(at, apply=False)
    assert (world.items(), world.objects()) == (damaged, [])
    recover(at)
    assert (world.items(), set(world.objects())) == (items, objects)
    store = world.host().blocking
    assert (store.get("lost").load(), store.get("grown").load()) == (history, history)
    assert store.find("new") is None
    assert recover(at).count(": 0") == 4


def test_a_turn_that_was_unfinished_comes_back_cancelled(world, recover):
    keep_versions(world)
    store = world.host(namespace="Zoë & co", project_key=PROJECT).blocking
    repository = TurnRepository(store.create("busy")[0].records)
    first, _ = (repository.accept(Posting(it, "id"), limit=2)[0] for it in ("Deploy", "Again"))
    repository.apply(changes.start, first.turn_id, history_length=0)
    _, at = snapshot(world)
    list(store.erase())

    assert "Unfinished turns to cancel: 2" in recover(at, apply=False)
    for _ in range(2):
        recover(at)
        recovered = TurnRepository(store.get("busy").records)
        assert [turn.status for turn in recovered.turns(None, 10)] == ["cancelled", "cancelled"]
        assert recovered.ledger().unfinished == []


def test_a_schedule_that_has_lost_its_entry_in_scheduler_comes_back_paused(world, recover):
    def record(name, digest="first", **attributes):
        fields = Schedule(
            schedule_id=name, tenant="t", digest=digest, cron="0 9 * * *", prompt="Hi"
        )
        key = {"pk": {"S": SCHEDULES.of("t")}, "sk": {"S": f"schedule/{name}"}}
        return {**key, "schedule": {"S": json.dumps(fields.stored())}, **attributes}

    keep_versions(world)
    for name in ("deleted", "paused", "remade", "untouched"):
        world.put(record(name))
    _, at = snapshot(world)
    world.remove(record("deleted"))
    world.put(record("paused", paused={"BOOL": True}))
    world.put(record("remade", "second"))

    for _ in range(2):
        assert "Schedule deleted of 't' comes back paused" in recover(at)
        lost = [record(name, paused={"BOOL": True}) for name in ("deleted", "paused", "remade")]
        assert world.items() == [*lost, record("untouched")]


def test_what_was_deleted_before_the_moment_or_made_after_it_stays_deleted(world, recover):
    keep_versions(world)
    world.host().blocking.create("any")
    world.s3.put_object(Bucket=world.name, Key="erased", Body=b"x")
    world.s3.delete_object(Bucket=world.name, Key="erased")
    _, now = snapshot(world)
    for at in (now + timedelta(minutes=5), now - timedelta(minutes=5)):
        arguments = world.dynamodb, world.s3, world.name, "", world.name, at, True
        assert list(recovery.Recovery(*arguments).undelete_objects()) == []


def test_a_recovery_that_would_lose_data_is_refused(world, recover):
    def refusal(at, **options):
        with pytest.raises(SystemExit) as stopped:
            recover(at, **options)
        return str(stopped.value)

    world.host().blocking.create("kept")
    assert "is empty" in refusal(datetime.now(UTC))
    items, at = snapshot(world)
    assert "keeps no versions" in refusal(at)
    keep_versions(world)
    assert "only 7 days" in refusal(at - timedelta(days=8))
    assert "not the live one" in refusal(at, restored=world.name)
    assert world.items() == items
