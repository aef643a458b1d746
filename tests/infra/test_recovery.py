"""No emulator restores a table to a moment, so a copy made at that moment stands in."""

import json
import re
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest

from baton import recovery
from lambdas.runtime.settings import PROJECT
from lambdas.tenants.audit import TRAIL
from lambdas.tenants.schedules import Schedule
from lambdas.tenants.schedules.store import SCHEDULES
from lambdas.turns import changes
from lambdas.turns.models import Posting
from lambdas.turns.queue import NewEvent
from lambdas.turns.repository import TurnRepository
from store_adapter import Join, Put, create_resources
from tests.formats.stored import load
from tests.kit.world import entry, noise


@pytest.fixture
def recover(world, monkeypatch, capsys):
    monkeypatch.setenv("AWS_ENDPOINT_URL", world.emulator.url)
    monkeypatch.setattr(recovery.boto3, "client", lambda name, **_: world.emulator.client(name))
    create_resources(f"{world.name}-restored", world.name, world.dynamodb, world.s3)

    def run(at, apply=True, restored=f"{world.name}-restored", **options):
        recovery.main(world.name, world.name, restored, at, apply, **options)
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


def test_the_audit_trail_keeps_what_came_later_and_gets_back_what_it_lost(world, recover):
    def item(name, user="ann"):
        return {"pk": {"S": TRAIL.of("t")}, "sk": {"S": f"at/{name}"}, "content": {"S": user}}

    keep_versions(world)
    for name in ("erased", "lost"):
        world.put(item(name))
    _, at = snapshot(world)
    world.remove(item("lost"))
    for each in (later := [item("erased", "a pseudonym"), item("later")]):
        world.put(each)
    recover(at)
    assert world.items() == [*later, item("lost")]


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
    assert "not the live one" in refusal(at, restored=world.name)
    assert world.items() == items


def by_key(items):
    return {(it["pk"]["S"], it["sk"]["S"]): it for it in items}


def restore_as(world, items):
    table = f"{world.name}-restored"
    for item in world.dynamodb.scan(TableName=table)["Items"]:
        world.dynamodb.delete_item(TableName=table, Key={"pk": item["pk"], "sk": item["sk"]})
    for item in filter(None, items.values()):
        world.dynamodb.put_item(TableName=table, Item=item)


def turns(session):
    return TurnRepository(session.records)


TRANSACTIONS = {
    "an append": lambda it, _turn: it.append([entry("b")]),
    "a subagent's append": lambda it, _turn: it.append([entry("b")], "subagents/old"),
    "a new subagent": lambda it, _turn: it.append([entry("b")], "subagents/new"),
    "a deletion": lambda it, _turn: it.delete(timedelta(days=7)),
    "a new turn": lambda it, _turn: turns(it).accept(Posting("Again", "id"), limit=2),
    "a turn's end": lambda it, turn: turns(it).apply(changes.cancel, turn.turn_id),
    "a page of events": lambda it, turn: turns(it).publish(
        turn.turn_id, [NewEvent("text_delta", {"text": noise(2000)})]
    ),
}


@pytest.mark.parametrize("change", TRANSACTIONS.values(), ids=TRANSACTIONS)
def test_a_session_with_part_of_a_transaction_is_named_before_anything_changes(
    world, recover, capsys, change
):
    keep_versions(world)
    store = world.host(namespace="acme", project_key=PROJECT).blocking
    store.create("whole")
    session = store.create("torn")[0]
    for subpath in (None, "subagents/old"):
        session.append([entry("a")], subpath)
    turn, _ = turns(session).accept(Posting("Deploy", "id"), limit=2)
    before = by_key(world.items())
    change(session, turn)
    after, now = by_key(world.items()), datetime.now(UTC)
    # A transaction also moves the head's expiry, and it does no harm to have only that.
    changed = [
        key
        for key in before.keys() | after.keys()
        if dict(before.get(key, {}), expires_at=0) != dict(after.get(key, {}), expires_at=0)
    ]
    assert len(changed) > 1

    for size in range(len(changed) + 1):
        for landed in combinations(changed, size):
            restore_as(world, before | {key: after.get(key) for key in landed})
            # Nothing leads to a new subagent's first chunk, so the session is as it was before.
            is_stray = change is TRANSACTIONS["a new subagent"] and all(
                sk.startswith("c/") for _, sk in landed
            )
            if size in (0, len(changed)) or is_stray:
                assert "Session" not in recover(now, apply=False)
                continue
            with pytest.raises(SystemExit, match="Nothing was changed"):
                recover(now)
            assert re.findall(r"Session (\w+) of (\w+)", capsys.readouterr().out) == [
                ("torn", "acme")
            ], landed
    assert by_key(world.items()) == after


def test_a_damaged_session_can_be_left_as_it_is_now(world, recover):
    store = world.host().blocking
    headless, other = (store.create(name, Join("group"))[0] for name in ("headless", "other"))
    items, at = by_key(world.items()), datetime.now(UTC)
    restore_as(world, items | {("default/p", "headless"): None})
    for session in (headless, other):
        session.append([entry("later")])
    kept = [it for it in world.items() if "headless" in str(it)]

    assert "Session headless of default" in recover(at, skip_damaged=True)
    assert [it for it in world.items() if "headless" in str(it)] == kept
    assert world.host().blocking.get("other").load() == []


@pytest.mark.parametrize("versions", ["came later", "have expired"])
def test_a_session_whose_objects_are_gone_is_named_whatever_the_bucket_keeps_today(
    world, recover, capsys, versions
):
    if versions == "have expired":
        keep_versions(world)
    store = world.host().blocking
    for name in ("lost", "untouched"):
        store.create(name, Put("note", noise(100_000)))
    _, at = snapshot(world)
    for it in world.s3.list_object_versions(Bucket=world.name, Prefix="default/p/lost")["Versions"]:
        world.s3.delete_object(Bucket=world.name, Key=it["Key"])
        world.s3.delete_object(Bucket=world.name, Key=it["Key"], VersionId=it["VersionId"])
    keep_versions(world)

    with pytest.raises(SystemExit, match="Nothing was changed"):
        recover(at)
    assert re.findall(r"Session (\w+) .*bucket", capsys.readouterr().out) == ["lost"]


def test_nothing_that_a_release_has_stored_or_left_behind_is_taken_for_damage(world, recover):
    for copy in ("version_1", "version_2", "upgrade_1", "upgrade_2", "upgrade_3"):
        load(copy, world.dynamodb, world.s3, world.name)
    store = world.host(project_key=PROJECT).blocking
    store.create("reused")[0].delete()
    store.create("reused")[0].append([entry("a")], "subagents/rewound")
    store.get("reused").rewind({None: 0, "subagents/rewound": 0})
    with store.create("rewritten")[0].rewriting() as copy:
        copy.append([entry("a")])
        _, at = snapshot(world)
    assert "Session" not in recover(at, apply=False)
