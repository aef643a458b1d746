"""Usage, budgets, memory, secrets and erasure, with the real CLI on the local stack."""

import json
import re
import secrets
import threading

import pytest

from baton import Client
from baton.local.serving import Response, serving
from tests.kit.director import PID, bash, call, echo, results, until
from tests.kit.rig import PATIENCE, alive, eventually, lines
from tests.tenants.agents import SETTINGS, signature
from tests.tenants.kit import refused, traces

EVER = "2000-01-01"


def by_user(client):
    return {row.user: row.cost_usd for row in client.usage(EVER, group_by="user").items}


def blocked(rig, session, tmp_path):
    """Start a turn, and wait until its shell is running. Returns the shell's pid."""
    mark = tmp_path / session.id
    session.send(rig.plan(bash(f"echo {PID} > {mark}; {until(tmp_path / 'never')}")))
    return eventually(lambda: lines(mark))[0]


def test_usage_is_the_turns_cost_through_a_crash_a_fork_a_rewind_and_a_delete(rig, client):
    session = client.create_session(agent="plain", user="ann")
    rig.trap("worker", "kill", "TransactWriteItems", session.id, "#usage")
    turn = rig.complete(session, bash("true"), "done")
    assert (turn.failed_attempts, turn.cost_usd > 0) == (1, True)
    session.fork()
    session.rewind(turn)
    session.delete()
    report = client.usage(EVER, group_by="agent")
    [row] = report.items
    assert (row.agent, row.turns, row.cost_usd, row.usage) == (
        "plain",
        1,
        turn.cost_usd,
        turn.usage,
    )
    assert report.total.cost_usd == turn.cost_usd


def test_a_session_that_is_deleted_in_mid_turn_is_paid_for(rig, client, tmp_path):
    session = client.create_session(agent="plain", user="ann")
    one_reply = rig.complete(session).cost_usd
    blocked(rig, session, tmp_path)
    session.delete()
    eventually(lambda: client.usage(EVER).total.turns == 2)
    assert by_user(client) == {"ann": pytest.approx(2 * one_reply)}


def test_running_turns_stop_at_the_budget_and_go_on_when_it_is_raised(rig, client):
    sessions = [client.create_session(agent="plain") for _ in range(3)]
    first = rig.plan()
    reply = sessions[0].run(first, idempotency_key="k", timeout=PATIENCE).cost_usd
    limit = client.set_budget(6.5 * reply).limit_usd
    together = threading.Barrier(len(sessions), timeout=PATIENCE)

    def all_running(_request):
        together.wait()
        return bash("true")

    prompts = [rig.plan(all_running, bash("true")) for _ in sessions]
    sent = [session.send(prompt) for session, prompt in zip(sessions, prompts, strict=True)]
    turns = [it.wait(turn, timeout=PATIENCE) for it, turn in zip(sessions, sent, strict=True)]
    assert {(turn.status, turn.error.code) for turn in turns} == {("failed", "budget_exhausted")}
    replies = 1 + sum(len(rig.director.requests[prompt]) for prompt in prompts)
    assert limit <= replies * reply <= limit + len(sessions) * reply
    assert client.budget().spent_usd == pytest.approx(replies * reply)

    assert refused(sessions[0].send, "more") == (402, "budget_exhausted")
    assert sessions[0].send(first, idempotency_key="k").status == "completed"
    client.set_budget(1)
    rig.complete(sessions[0])


def test_a_queued_turn_makes_no_request_once_the_budget_is_gone(rig, client):
    session, go = client.create_session(agent="plain"), threading.Event()
    running = rig.plan(lambda _request: go.wait(PATIENCE) and "done")
    first, queued = session.send(running), session.send(prompt := rig.plan())
    eventually(lambda: rig.director.requests[running])
    client.set_budget(0)
    go.set()
    assert session.wait(queued, timeout=PATIENCE).error.code == "budget_exhausted"
    assert (session.wait(first).result, rig.director.requests[prompt]) == ("done", [])


def memory_dir(request):
    found = re.search(
        r"Primary working directory: (\S+)/workspace", json.dumps(request["messages"])
    )
    return found[1] + "/memory"


def test_memory_outlives_a_session_and_reaches_no_other_user(rig, client):
    fact, seen = f"likes-{secrets.token_hex(4)}", []

    def remember(request):
        seen.append(f"{memory_dir(request)}/MEMORY.md")
        return call("Write", file_path=seen[0], content=fact)

    def recall(request):
        return call("Read", file_path=f"{memory_dir(request)}/MEMORY.md")

    def run(user, *steps):
        session, prompt = client.create_session(user=user), rig.plan(*steps)
        assert session.run(prompt, timeout=PATIENCE).status == "completed"
        session.delete()
        return rig.director.requests[prompt]

    run("ann", remember, "noted")
    assert client.get_memory("MEMORY.md", user="ann") == fact.encode()
    anns = run("ann", recall, "done")
    assert fact in json.dumps(anns[0]["messages"])
    assert fact in results(anns[-1])[-1]
    assert fact not in json.dumps(run("bob", recall, call("Read", file_path=seen[0]), "done"))


def accounts(rig, client, session):
    """All that the API and the log say of a session."""
    paths = (f"/sessions/{session.id}/{part}" for part in ("transcript", "turns", "events"))
    replies = (rig.http.get(path, headers=client.headers).raise_for_status() for path in paths)
    return "".join(reply.text for reply in replies) + rig.stack.log.read_text()


def test_a_tool_gets_the_tenants_secret_or_the_shared_one_and_nothing_else_does(rig, client):
    both, shared, foreign = (f"key-{secrets.token_hex(4)}" for _ in range(3))
    own_value, shared_value = secrets.token_hex(16), secrets.token_hex(16)
    client.put_secret(both, own_value)
    for name in (both, shared):
        client.put_secret(name, shared_value, shared=True)
    Client(rig.stack.url, tenant=rig.tenant()).put_secret(foreign, "theirs")
    session = client.create_session(agent="plain")
    signs = [call("mcp__vault__sign", key=name) for name in (both, shared, foreign)]
    prompt = rig.plan(*signs, bash("env"), echo)
    assert "HOME=" in session.run(prompt, timeout=PATIENCE).result
    answers = results(rig.director.requests[prompt][-1])
    assert signature(own_value) in answers[0]
    assert signature(shared_value) in answers[1]
    assert signature("theirs") not in answers[2]
    everything = rig.director.saw(prompt) + accounts(rig, client, session)
    assert own_value not in everything
    assert shared_value not in everything


def test_a_secret_in_a_header_reaches_its_server_and_no_account_of_its_failure(rig, client):
    value, heard = secrets.token_hex(16), set()

    def refuse(request):
        heard.add(request.headers.get("authorization"))
        return Response(400)

    with serving(refuse) as url:
        session = client.create_session(agent="remote", metadata={"url": url})
        assert "a secret named 'token'" in rig.run(session).error.message
        client.put_secret("token", value)
        turn = rig.complete(session)
    assert f"Bearer {value}" in heard
    assert [warning.code for warning in turn.warnings] == ["mcp_server_unavailable"]
    assert value not in accounts(rig, client, session)


def test_an_erasure_stops_a_running_turn_and_outlasts_the_janitors_crash(rig, tmp_path):
    tenant = rig.tenant(**SETTINGS)
    client, user = Client(rig.stack.url, tenant=tenant), f"user-{secrets.token_hex(4)}"
    running, kept = client.create_session(user=user), client.create_session(user="bob")
    running.fork()
    client.put_memory("MEMORY.md", b"theirs", user=user)
    client.put_secret("key", "value")
    for whose in (user, "bob"):
        client.create_schedule("nightly", cron="0 3 1 1 *", user=whose)
    shell = blocked(rig, running, tmp_path)
    crash = rig.trap("janitor", "kill", "BatchWriteItem", tenant)
    assert client.erase(tenant, user=user).user == user
    eventually(lambda: not alive(shell) and client.usage(EVER).total.turns == 1)
    eventually(lambda: not [it for it in traces(rig, tenant) if user in it or running.id in it])
    assert not crash.exists()
    assert list(by_user(client)) == [None]
    assert [each.session_id for each in client.sessions()] == [kept.id]
    assert [each.user for each in client.schedules()] == ["bob"]

    client.erase(tenant)
    eventually(lambda: all("#tenants" in it or "#audit/" in it for it in traces(rig, tenant)))
    assert tenant in [it.tenant for it in client.usage(EVER, group_by="tenant").items]
    assert (list(client.secrets()), client.usage(EVER).total.turns) == ([], 1)
