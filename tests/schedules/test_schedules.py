"""Schedules through the API. The tests send most slots themselves, to wait for no clock."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from baton import ApiError, Client
from baton.local.clock import Clock
from baton.local.processes.functions import FunctionError
from baton.local.schedules import LocalScheduler
from baton.local.stack import STORAGE
from lambdas.tenants.schedules import MAX_SCHEDULES, SCHEDULED_TIME
from tests.kit.clock import schedule_soon
from tests.kit.issuer import AUDIENCE, oidc_issuer
from tests.kit.rig import PATIENCE, eventually

LEAP_DAY = "0 9 29 2 *"
SLOT, LATER_SLOT = "2032-02-29T09:00:00Z", "2036-02-29T09:00:00Z"


@pytest.fixture
def tenant(rig):
    return rig.tenant()


@pytest.fixture
def client(rig, tenant):
    client = Client(rig.stack.url, tenant=tenant)
    yield client
    for schedule in list(client.schedules()):
        client.delete_schedule(schedule.schedule_id)


@pytest.fixture
def entries(rig, tenant):
    """What EventBridge Scheduler holds for the tenant."""
    scheduler = rig.stack.emulator.client("scheduler")

    def read():
        found = []
        for listed in scheduler.list_schedules(MaxResults=1000)["Schedules"]:
            with suppress(scheduler.exceptions.ResourceNotFoundException):  # deleted since
                found.append(scheduler.get_schedule(Name=listed["Name"]))
        return [it for it in found if json.loads(it["Target"]["Input"])["namespace"] == tenant]

    return read


@pytest.fixture
def deliver(rig):
    def send(entry, at=SLOT, **changes):
        slot = json.loads(entry["Target"]["Input"].replace(SCHEDULED_TIME, at)) | changes
        record = {"messageId": "m", "body": json.dumps(slot), "attributes": {}}
        return rig.stack.functions["scheduler"].invoke({"Records": [record]})["batchItemFailures"]

    return send


def last_run(client, schedule):
    return client.schedule(schedule.schedule_id).last_run


def refusal(action):
    with pytest.raises(ApiError) as refused:
        action()
    return refused.value


def test_an_at_runs_once_by_the_clock_in_a_new_session(rig, client):
    schedule = schedule_soon(client, rig.plan("good morning"), user="ada", metadata={"plan": "pro"})
    run = eventually(lambda: last_run(client, schedule))
    assert (run.at, run.error) == (schedule.at, None)
    assert (
        client.session(run.session_id).wait(run.turn_id, timeout=PATIENCE).result == "good morning"
    )
    [session] = client.sessions()
    assert (session.user, session.metadata) == ("ada", {"plan": "pro"})
    assert client.schedule(schedule.schedule_id).next_at is None


def test_scheduler_gets_the_time_and_the_zone_and_nobodys_words(client, entries):
    words = f"private {SCHEDULED_TIME}"
    schedule = client.create_schedule(words, cron="0 9  * * 0", timezone="Asia/Tokyo", user="ada!")
    [entry] = entries()
    assert entry["ScheduleExpression"] == "cron(0 9 ? * 1 *)"
    assert entry["ScheduleExpressionTimezone"] == "Asia/Tokyo"
    assert entry["Target"]["DeadLetterConfig"]["Arn"]
    assert not any(text in str(entry) for text in ("private", "ada!"))
    assert f"{datetime.fromisoformat(schedule.next_at):%a %H:%M}" == "Sun 00:00"
    assert (schedule.prompt, list(client.schedules())) == (words, [schedule])


def test_the_local_clock_keeps_to_the_time_zone(emulator):
    clock = LocalScheduler(emulator, Clock(emulator))
    sqs, name = emulator.client("sqs"), f"entry-{time.time_ns()}"
    emulator.client("scheduler").create_schedule(
        Name=name,
        Description="0 9 29 2 *",
        ScheduleExpression="cron(0 9 29 2 ? *)",
        ScheduleExpressionTimezone="Asia/Tokyo",
        FlexibleTimeWindow={"Mode": "OFF"},
        Target={"Arn": "arn:aws:sqs:::none", "RoleArn": "role", "Input": SCHEDULED_TIME},
    )
    [queue] = clock.queues
    for _ in range(2):
        clock.poll(datetime.now(UTC) + timedelta(days=4 * 366))
    [message] = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10)["Messages"]
    assert message["Body"].endswith("-02-29T00:00:00+00:00")


@pytest.mark.parametrize("own_session", [True, False])
def test_a_slot_starts_one_turn_through_repeats_and_a_crash(
    rig, tenant, client, entries, deliver, own_session
):
    where = {"session_id": client.create_session(user="ada").id} if own_session else {"user": "ada"}
    schedule = client.create_schedule(rig.plan("done"), cron=LEAP_DAY, **where)
    [entry] = entries()
    rig.trap("scheduler", "kill", "last_run", tenant)  # the turn is stored, and its record is not
    with pytest.raises(FunctionError):
        deliver(entry)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(deliver, [entry] * 2)) == [[], []]
    [session] = (client.session(it.session_id) for it in client.sessions())
    [turn] = session.turns()
    assert (last_run(client, schedule).turn_id, schedule.user) == (turn.turn_id, "ada")

    session.delete(purge=True)
    deliver(entry, entered_at=0)
    assert list(client.sessions()) == []
    if own_session:
        eventually(lambda: not list(client.schedules()) and not entries())
    else:
        assert last_run(client, schedule).error is None


def test_a_slot_that_cannot_run_shows_why_and_a_late_one_does_not_hide_it(client, entries, deliver):
    schedule = client.create_schedule("Report.", cron=LEAP_DAY)
    client.set_budget(0)
    for at in (LATER_SLOT, SLOT):
        assert deliver(entries()[0], at) == []
    run = last_run(client, schedule)
    assert (run.at[:4], run.turn_id, run.error.code) == ("2036", None, "budget_exhausted")


def test_a_session_does_not_expire_while_a_schedule_has_yet_to_run_in_it(rig, client):
    session = client.create_session()
    quarterly = client.create_schedule("Report.", cron="0 9 1 */3 *", session_id=session.id)
    rig.complete(session, "A secret")
    session.redact("A secret")
    session.delete()
    assert next(client.sessions(deleted=True)).expires_at
    assert session.restore().expires_at is None
    client.delete_schedule(quarterly.schedule_id)
    left = datetime.fromisoformat(session.info().expires_at) - datetime.now(UTC)
    assert round(left / timedelta(days=1)) == 30


def test_a_schedule_that_its_sessions_deletion_missed_goes_at_its_next_slot(
    rig, tenant, client, entries, deliver
):
    """Release 2 wrote no index item, so the janitor cannot find its schedules."""
    session = client.create_session()
    client.create_schedule("Report.", cron=LEAP_DAY, session_id=session.id)
    [index] = (it for it in rig.items(session.id) if it["pk"]["S"] == f"#schedules/{tenant}")
    rig.stack.emulator.client("dynamodb").delete_item(TableName=STORAGE.table_name, Key=index)
    session.delete(purge=True)
    deliver(entries()[0])
    assert (list(client.schedules()), entries()) == ([], [])


def test_the_largest_prompt_and_metadata_fit_whatever_their_characters(client):
    prompt, metadata = "\x7f" * 65_000, {"a": "\x7f" * 16_000, "b": "\ud800"}
    schedule = client.create_schedule(prompt, cron=LEAP_DAY, metadata=metadata)
    stored = client.schedule(schedule.schedule_id)
    assert (stored.prompt, stored.metadata) == (prompt, metadata)
    assert refusal(lambda: client.create_schedule("\ud800" * 65_000, cron=LEAP_DAY)).status == 422


def test_a_slot_past_the_budget_makes_no_session_and_the_next_runs(rig, client, entries, deliver):
    schedule = client.create_schedule(rig.plan("done"), cron=LEAP_DAY)
    client.set_budget(0)
    deliver(entries()[0])
    assert last_run(client, schedule).error.code == "budget_exhausted"
    assert list(client.sessions()) == []
    client.set_budget(5)
    deliver(entries()[0], LATER_SLOT)
    assert last_run(client, schedule).error is None


def test_an_outage_leaves_the_slot_to_come_again(rig, tenant, client, entries, deliver):
    schedule = client.create_schedule(rig.plan("done"), cron=LEAP_DAY)
    trap = rig.trap("scheduler", "denied", "TransactWriteItems", tenant, once=False)
    with pytest.raises(FunctionError):
        deliver(entries()[0])
    trap.unlink()
    assert last_run(client, schedule) is None


def test_a_paused_schedule_wakes_nothing_but_runs_on_request(rig, client, entries, deliver):
    schedule = client.create_schedule(rig.plan("done"), cron=LEAP_DAY)
    [entry] = entries()
    paused = client.pause_schedule(schedule.schedule_id)
    assert (paused.paused, paused.next_at, entries()) == (True, None, [])
    deliver(entry)  # it was already on its way
    assert list(client.sessions()) == []
    run = client.run_schedule(schedule.schedule_id).last_run
    assert [it.session_id for it in client.sessions()] == [run.session_id]
    resumed = client.resume_schedule(schedule.schedule_id)
    assert (resumed.next_at, resumed.last_run, len(entries())) == (schedule.next_at, run, 1)


def test_an_entry_that_a_crash_left_behind_removes_itself(rig, tenant, client, entries, deliver):
    rig.trap("api", "kill", "TransactWriteItems", f"#schedules/{tenant}")
    body = {"prompt": "Report.", "cron": LEAP_DAY}
    assert rig.http.post("/schedules", json=body, headers={"X-Tenant-Id": tenant}).is_server_error
    [entry] = entries()
    assert deliver(entry, entered_at=time.time()) != []  # its record could still be on its way
    assert deliver(entry, entered_at=0) == []
    assert (entries(), list(client.schedules()), list(client.sessions())) == ([], [], [])


def test_the_same_key_makes_one_schedule(client, entries):
    def create(prompt):
        return client.create_schedule(prompt, cron=LEAP_DAY, idempotency_key="nightly")

    with ThreadPoolExecutor(3) as pool:
        assert len({it.schedule_id for it in pool.map(create, ["Report."] * 3)}) == 1
    assert refusal(lambda: create("Another.")).code == "idempotency_key_reused"
    assert len(entries()) == 1


def test_a_tenant_has_100_schedules_at_most_apart_from_those_that_have_run(rig, client, entries):
    def create(_):
        try:
            return client.create_schedule("Report.", cron=LEAP_DAY).schedule_id
        except ApiError as error:
            return error.code

    once = schedule_soon(client, rig.plan())
    made = [create(None) for _ in range(MAX_SCHEDULES - 1)]
    eventually(lambda: last_run(client, once))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(create, range(3))).count("too_many_schedules") == 2
    client.delete_schedule(made[0])
    assert create(None) != "too_many_schedules"
    client.delete_schedule(once.schedule_id)
    assert create(None) == "too_many_schedules"
    assert len(list(client.schedules())) == len(entries()) == MAX_SCHEDULES


def test_another_tenant_gets_nothing(rig, client):
    session = client.create_session()
    schedule, other = (
        client.create_schedule("Report.", cron=LEAP_DAY),
        Client(rig.stack.url, tenant="x"),
    )
    assert list(other.schedules()) == []
    for action in (other.schedule, other.pause_schedule, other.run_schedule, other.delete_schedule):
        assert refusal(lambda do=action: do(schedule.schedule_id)).code == "schedule_not_found"
    theirs = refusal(lambda: other.create_schedule("Hi.", cron=LEAP_DAY, session_id=session.id))
    assert theirs.code == "session_not_found"
    assert client.schedule(schedule.schedule_id) == schedule


def test_under_jwt_auth_schedules_are_for_operators(rig, tenant, client, tmp_path):
    schedule_id = client.create_schedule("Report.", cron=LEAP_DAY).schedule_id
    with oidc_issuer(certificate := str(tmp_path / "authority.pem")) as issuer:
        tokens = issuer.token(sub=tenant), issuer.token(sub=tenant, groups=["leads"])
        for token in tokens:
            rig.override(
                token,
                {"SSL_CERT_FILE": certificate},
                auth="jwt",
                jwt_issuer=issuer.url,
                jwt_audience=AUDIENCE,
                jwt_operator_claim="groups:leads",
            )
        user, operator = (Client(rig.stack.url, token=token) for token in tokens)
        changes = user.schedule, user.pause_schedule, user.run_schedule, user.delete_schedule
        for action in (
            *(partial(change, schedule_id) for change in changes),
            partial(user.create_schedule, "Report.", cron=LEAP_DAY),
        ):
            assert refusal(action).code == "operator_required"
        assert list(user.schedules()) == []
        assert operator.pause_schedule(schedule_id).paused


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "either cron or at"),
        ({"cron": LEAP_DAY, "at": SLOT}, "either cron or at"),
        ({"cron": "*/90 * * * *"}, "Bad minute: a step can be 60 at most"),
        ({"at": "2030-01-31+09:00"}, "at: Give a time"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "30 2 * 3 0#2", "timezone": "America/New_York"}, "No such time ever comes"),
        ({"at": "2020-01-01T00:00:00Z"}, "has passed"),
        ({"at": "tomorrow"}, "at: Give a time"),
        ({"at": SLOT, "timezone": "Mars/Olympus"}, "not a time zone"),
        ({"at": SLOT, "agent": "nobody"}, "no agent 'nobody'"),
        ({"at": SLOT, "user": "ada", "session_id": "1" * 8 + "-1111" * 4 + "1" * 8}, "user: Leave"),
        ({"at": SLOT, "prompt": "x" * 70_000}, "64 KiB"),
    ],
)
def test_a_bad_schedule_is_refused_with_the_cause(rig, tenant, entries, given, cause):
    body, headers = {"prompt": "Report.", **given}, {"X-Tenant-Id": tenant}
    reply = rig.http.post("/schedules", json=body, headers=headers)
    assert (reply.status_code, entries()) == (422, [])
    assert cause in reply.json()["detail"]
