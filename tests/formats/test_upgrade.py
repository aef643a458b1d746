"""An upgrade in the midst of work. Never regenerate upgrade_N.json or case_1.json.

Each holds a tenant as the stack of format N left it, with made-up transcripts, and what that
stack's API last said. One turn has finished, one waits with another behind it, and one is running.
"""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from baton import Client
from baton.cases.replaying import replay
from baton.local.stack import STORAGE
from tests.formats.stored import cut_to, load
from tests.kit.director import call, echo
from tests.kit.rig import PATIENCE, said

FILES = {"notes.txt": b"by the old release", "deep/large.bin": b"\0\1" * 2100}


@pytest.fixture(scope="module")
def copies(rig):
    def loaded(number):
        clients = map(rig.stack.emulator.client, ("dynamodb", "s3"))
        copy, tenant = load(f"upgrade_{number}", *clients, STORAGE.table_name), f"upgrade-{number}"
        client = Client(rig.stack.url, tenant=tenant)
        sessions = {name: client.session(it) for name, it in copy["sessions"].items()}
        replies = {
            route: rig.http.get(route, headers={"X-Tenant-Id": tenant}).raise_for_status().json()
            for route in copy["replies"]
        }
        return SimpleNamespace(client=client, before=copy["replies"], after=replies, **sessions)

    return {number: loaded(number) for number in (1, 2, 3)}


@pytest.fixture(params=[1, 2, 3], ids="format {}".format)
def old(copies, request):
    return copies[request.param]


def assert_events_go_on(old, session):
    before = old.before[f"/sessions/{session.id}/events"]["items"]
    events = [event.model_dump(mode="json") for event in session.events(follow=False)]
    assert [event["id"] for event in events] == list(range(1, session.info().last_event_id + 1))
    assert cut_to(events[: len(before)], before) == before
    assert events[-1]["id"] > len(before)
    assert events[-1]["data"]["status"] == "completed"


def test_every_route_answers_as_it_did(old):
    for route, before in old.before.items():
        for message in before["items"] if route.endswith("/messages") else ():
            # Since format 3, a thought with no text is only in the transcript.
            message["content"] = [it for it in message["content"] if it.get("thinking") != ""]
        if old.running.id not in route:  # its worker was stopped after that
            assert cut_to(old.after[route], before) == before, route


@pytest.mark.parametrize("name", ["finished", "fork"])
def test_a_session_opens_whole_and_goes_on(rig, old, name):
    session = getattr(old, name)
    [subagent] = session.subagents()
    assert "from the subagent" in str(list(session.subagent_messages(subagent.agent_id)))
    assert ("the old answer" in str(list(session.inherited()))) == (name == "fork")

    prompt = rig.plan(call("Read", file_path="notes.txt"), echo)
    turn = session.run(prompt, timeout=PATIENCE)
    assert "by the old release" in turn.result
    assert "the old answer" in rig.director.saw(prompt)
    cost = old.before[f"/sessions/{session.id}"]["cost_usd"]
    assert session.info().cost_usd == pytest.approx(cost + turn.cost_usd)
    assert {path: session.get_file(path) for path in FILES} == FILES
    assert_events_go_on(old, session)


def test_a_turn_that_was_waiting_is_approved_and_the_one_behind_it_runs(old):
    session = old.client.create_session(idempotency_key="waiting")
    waiting, behind = old.waiting.turns()
    assert (session.id, waiting.status, behind.status) == (old.waiting.id, "waiting", "queued")
    assert session.wait(session.allow(waiting), timeout=PATIENCE).status == "completed"
    assert session.wait(behind, timeout=PATIENCE).status == "completed"
    assert session.get_file("tally") == b"waiting\n"
    assert_events_go_on(old, session)


def test_a_turn_that_was_running_ends_and_its_call_is_not_run_again(rig, old):
    session = old.running
    [turn], [prompt] = session.turns(), said(session)
    # The queue's message is not in the copy. A repeat of the request sends another.
    assert (session.send(prompt, idempotency_key="first").turn_id, turn.status) == (
        turn.turn_id,
        "running",
    )
    assert session.wait(turn, timeout=PATIENCE).status == "completed"
    assert list(session.files()) == []
    assert "denied" not in str(list(session.transcript())).replace("'denied': False", "")
    assert_events_go_on(old, session)


def test_what_it_imported_does_not_set_the_system_prompt(rig, old):
    prompt = rig.plan()
    assert old.imported.run(prompt, timeout=PATIENCE).result == "done"
    [request] = rig.director.requests[prompt]
    assert "pirate" not in str(request)
    assert "ahoy" in rig.director.saw(prompt)


def test_a_job_gets_its_result(copies):
    session = copies[3].job
    [turn] = session.turns()
    assert (
        session.wait(session.send_result(turn, "42 rows"), timeout=PATIENCE).status == "completed"
    )
    assert "42 rows" in str(list(session.messages()))


def test_a_case_in_version_1_replays(rig, tmp_path):
    for name, text in json.loads(Path(__file__).with_name("case_1.json").read_bytes()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    done = replay(rig.stack, Client(rig.stack.url, tenant=rig.tenant()), tmp_path)
    assert (done.turn.status, done.case.answer) == ("completed", "the old answer")
    assert [it.name for it in done.case.calls] == ["Write", "Agent"]
