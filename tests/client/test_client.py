"""Each kind of client, against the local stack."""

import gc
import inspect
import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import boto3
import httpx
import pytest

import baton
from baton_client import ApiError, AsyncClient, AsyncSession, BatonError, Client, Session, Status
from tests.client.peer import Reply, event, page, pending, problem, turn
from tests.kit.director import bash, call, echo


def methods(cls):
    found = inspect.getmembers(cls, inspect.isroutine)
    return {name: inspect.signature(it) for name, it in found if not name.startswith("_")}


def test_both_clients_have_the_same_methods():
    assert methods(Client) == methods(AsyncClient)
    assert methods(Session) == methods(AsyncSession)
    assert inspect.iscoroutinefunction(AsyncSession.run)


def test_the_clients_names_are_in_baton_too():
    assert (baton.Client, baton.Session, baton.ApiError) == (Client, Session, ApiError)
    assert baton.Status is Status


def test_a_turn_is_streamed_approved_and_read_back(rig, connect):
    client = connect(rig.stack.url, tenant=str(uuid.uuid4()))
    session = client.create_session()
    sent = session.send(rig.plan(call("mcp__kit__deploy", log=os.devnull), echo))
    before = list(session.stream(sent))
    assert before[-1].data["pending"]["tool_name"] == "mcp__kit__deploy"
    after = list(session.stream(session.allow(session.wait(sent)), after=before[-1].id))
    assert before + after == list(session.events(follow=False))
    assert session.wait(sent).result == "deployed"
    assert [each.session_id for each in client.sessions()] == [session.id]


def test_events_end_with_the_log_unless_they_are_followed(connect, peer):
    session = connect(peer.url).session("s1")
    peer.on("GET events", page(event(1)), page(), page(event(2)))
    assert [it.id for it in session.events()] == [1]
    assert next(session.events(1, follow=True)).id == 2


def test_whatever_makes_something_takes_an_idempotency_key(rig):
    client = Client(rig.stack.url, tenant=rig.tenant())
    session, prompt = client.create_session(), rig.plan("done")
    schedule = client.create_schedule(prompt, cron="0 0 1 1 *").schedule_id
    for make in (
        lambda **key: client.create_session(**key).id,
        lambda **key: session.fork(**key).id,
        lambda **key: client.run_schedule(schedule, **key).last_run.session_id,
    ):
        key = str(uuid.uuid4())
        assert make(idempotency_key=key) == make(idempotency_key=key)
    client.erase(client.headers["X-Tenant-Id"])


def test_a_large_file_goes_up_and_comes_down(rig, connect):
    session, content, reports = connect(rig.stack.url).create_session(), os.urandom(5_000_000), []
    session.put_file("big", content, progress=lambda done, _total: reports.append(done))
    assert reports[-1] == len(content)
    assert session.get_file("big") == content
    session.delete()
    with pytest.raises(ApiError) as refused:
        session.info()
    assert (refused.value.status, refused.value.code) == (404, "session_not_found")


def test_a_retry_carries_the_same_key(connect, peer):
    peer.on("POST sessions", Reply(b"{", cut=True), problem(429, "throttled"), {"session_id": "s"})
    assert connect(peer.url).create_session().id == "s"
    assert len({each.headers["Idempotency-Key"] for each in peer.requests}) == 1
    assert peer.bodies("POST sessions") == [{}] * 3  # an older server refuses fields that it lacks


def test_requests_are_signed_or_carry_a_token(connect, peer):
    async def token():
        return "fresh"

    peer.on("GET agents", page(), page())
    aws = boto3.Session("key", "secret", region_name="eu-west-1")
    assert list(connect(peer.url, aws=aws, tenant="acme", user="ada").agents()) == []
    assert list(connect(peer.url, token=token).agents()) == []
    signed, bearing = (each.headers["Authorization"] for each in peer.requests)
    assert "/eu-west-1/execute-api/aws4_request" in signed
    assert "SignedHeaders=host;x-amz-date;x-tenant-id;x-user-id," in signed
    assert bearing == "Bearer fresh"


def test_a_reply_of_the_wrong_shape_is_a_baton_error(peer):
    peer.on("GET budget", {"hello": "world"})
    with pytest.raises(BatonError, match="Is that the URL of a Baton API"):
        Client(peer.url).budget()


def test_a_wait_goes_through_a_job_only_if_asked_and_does_not_spin(connect, peer):
    job = turn("waiting", pending=pending("c1", kind="job") | {"key": "k"})
    peer.on("GET t1", job, job, job, turn("completed"))
    peer.on("GET events", page(event(1), event(2)), page())
    session = connect(peer.url).session("s")
    assert session.wait("t1").pending.key == "k"
    assert session.wait("t1", through_jobs=True).status == "completed"
    asked = [each.query for each in peer.asked("GET events")]
    assert asked == [{"after": "0", "wait": "20"}, {"after": "2", "wait": "20"}]


def test_a_call_leaves_no_body_for_the_garbage_collector(connect, peer, request):
    session = connect(peer.url).session("s1")
    peer.on("GET events", page(event(1)), page())
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    assert len(list(session.events())) == 1
    replies = [it for it in gc.get_objects() if type(it) is httpx.Response]
    assert [it for it in replies if it._request and peer.url in str(it.url)] == []


def test_threads_share_a_client(peer):
    peer.on("GET agents", *(page({"name": str(number)}) for number in range(4)))
    with Client(peer.url) as client, ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda _: next(client.agents()).name, range(4))
        assert sorted(found) == ["0", "1", "2", "3"]


def test_a_turn_and_its_events_take_two_requests(rig):
    client, requests = Client(rig.stack.url), []
    session = client.create_session()
    client._http.event_hooks["request"].append(requests.append)
    events = list(session.stream(session.send(rig.plan(bash("true"), "done"))))
    assert events[-1].data["status"] == "completed"
    assert (len(requests), client.streaming) == (2, True)


def test_functions_are_run_for_the_model_while_a_turn_is_streamed(rig, connect):
    async def add(a: int, b: int):
        """Add two numbers."""
        return a + b

    session = connect(rig.stack.url).create_session(tools=[add])
    turn = session.send(rig.plan(call("mcp__client__add", a=2, b=3), echo))
    assert list(session.stream(turn)) == list(session.events(follow=False))
    assert session.turn(turn.turn_id).result == "5"
