"""Changing what someone else may have changed: nothing is lost, and nothing unseen is undone."""

import pytest

from tests.api.people import Person
from tests.kit.director import bash, call, echo, until
from tests.kit.rig import PATIENCE, said

CHANGED = (409, "session_changed")


@pytest.fixture
def backend(rig):
    return Person(rig, {})


@pytest.fixture
def path(session):
    return f"/sessions/{session.id}"


def done(session, posted):
    return session.wait(posted["turn_id"], timeout=PATIENCE)


def test_an_edit_rewinds_and_posts_both_or_neither(rig, backend, session, path):
    first = rig.complete(session, bash("echo 1 > file"), "one")
    edit, once = (
        {"prompt": rig.plan(bash("ls"), echo), "replaces": first.turn_id},
        {"Idempotency-Key": "k"},
    )
    assert backend.refusal("POST", f"{path}/turns", edit | {"prompt": " "})[0] == 422
    rig.override(session, tenant_budget_usd=0)
    assert backend.refusal("POST", f"{path}/turns", edit) == (402, "budget_exhausted")
    rig.override(session)
    rig.trap("api", "kill", "TransactWriteItems", session.id)
    assert backend.send("POST", f"{path}/turns", edit, headers=once).is_error
    assert (said(session), session.get_file("file")) == ([first.prompt], b"1\n")

    posted = backend.ok("POST", f"{path}/turns", edit, headers=once)
    assert "file" not in done(session, posted).result
    assert backend.ok("POST", f"{path}/turns", edit, headers=once)["turn_id"] == posted["turn_id"]
    assert (said(session), [it.rewound for it in session.turns()]) == (
        [edit["prompt"]],
        [True, False],
    )


def test_a_stale_request_cancels_and_undoes_nothing(rig, backend, session, path, tmp_path):
    seen = rig.complete(session).turn_id
    newer = session.send(rig.plan(bash(until(tmp_path / "go")), "two"))
    interrupt = {"prompt": rig.plan("three"), "when_busy": "interrupt"}
    for last_turn in (seen, ""):
        stale = interrupt | {"last_turn": last_turn}
        assert backend.refusal("POST", f"{path}/turns", stale) == CHANGED
        assert backend.refusal("POST", f"{path}/turns", stale | {"replaces": seen}) == CHANGED
    assert (
        backend.refusal("POST", f"{path}/rewind", {"turn_id": seen, "last_turn": seen}) == CHANGED
    )
    plain_edit = {"prompt": "x", "replaces": seen}
    assert backend.refusal("POST", f"{path}/turns", plain_edit) == (409, "turn_unfinished")
    assert [(it.cancel_requested, it.rewound) for it in session.turns()] == [(False, False)] * 2

    edit = interrupt | {"replaces": seen, "last_turn": newer.turn_id}
    assert done(session, backend.ok("POST", f"{path}/turns", edit)).result == "three"
    assert [it.status for it in session.turns() if it.rewound] == ["completed", "cancelled"]


def test_a_cancel_that_names_a_call_spares_a_turn_that_has_gone_on(
    rig, backend, session, path, tmp_path
):
    deploy = call("mcp__kit__deploy", log=str(tmp_path / "log"))
    first = rig.run(session, deploy, deploy, "ok")
    second = session.wait(session.allow(first), timeout=PATIENCE)
    cancel = f"{path}/turns/{first.turn_id}/cancel"
    named = [{"tool_use_id": it.pending.tool_use_id} for it in (first, second)]
    assert backend.refusal("POST", cancel, named[0]) == (409, "not_pending")
    for _ in range(2):
        assert done(session, backend.ok("POST", cancel, named[1])).status == "cancelled"


def test_remember_is_shown_taken_back_at_once_and_undone_by_a_rewind(
    rig, backend, session, path, tmp_path
):
    deploy = call("mcp__kit__deploy", log=str(tmp_path / "log"))
    first = rig.run(session, deploy, "ok")
    session.wait(session.allow(first, remember=True), timeout=PATIENCE)
    assert backend.ok("GET", path)["remembered"] == ["mcp__kit__deploy"]

    def take_it_back(_request):
        backend.send("DELETE", f"{path}/remembered/mcp__kit__deploy")
        return deploy

    waiting = rig.run(session, deploy, take_it_back, "ok")
    assert (waiting.status, (tmp_path / "log").read_text()) == ("waiting", "deployed\n" * 2)
    session.wait(session.allow(waiting, remember=True), timeout=PATIENCE)
    session.rewind(waiting)
    assert backend.ok("GET", path)["remembered"] == []
    assert rig.run(session, deploy, "ok").status == "waiting"


def test_an_edit_keeps_what_was_uploaded_while_its_turn_waited(rig, session, tmp_path):
    turn = session.run(rig.plan(call("mcp__kit__deploy", log=str(tmp_path / "log")), "done"))
    session.put_file("brief.txt", b"mine")
    session.wait(session.allow(turn))
    session.run(rig.plan(), replaces=turn)
    assert session.get_file("brief.txt") == b"mine"


@pytest.mark.parametrize("upload_is_first", [True, False])
def test_an_upload_and_a_running_turns_version_are_both_kept(rig, session, upload_is_first):
    def upload_and(step):
        return lambda _request: (session.put_file("a.txt", b"mine"), step)[1]

    write = bash("printf agent > a.txt")
    steps = (
        [upload_and(write), bash("true")]
        if upload_is_first
        else [write, upload_and(bash("touch b"))]
    )
    turn = rig.complete(session, *steps, "ok")
    assert [session.get_file(it) for it in ("a.txt", "a.conflict-1.txt")] == [b"mine", b"agent"]
    assert ("a.conflict-1.txt" in rig.director.saw(turn.prompt)) == upload_is_first
    session.rewind(turn)
    assert [(it.path, it.size) for it in session.files()] == [("a.txt", len("mine"))]


def test_an_unknown_query_parameter_is_refused(rig, backend, path):
    for target in ("/sessions?q=x", f"{path}/files?Limit=1", f"{path}/turns/1/stream?from=3"):
        reply = backend.send("GET", target)
        assert (reply.status_code, "no such query parameter" in reply.text) == (422, True), target


def test_a_session_and_its_schedule_keep_their_agent_when_another_comes_first(rig):
    backend = Person(rig, {"X-Tenant-Id": (tenant := rig.tenant())})
    session = backend.new_session()
    schedule = backend.ok("POST", "/schedules", {"prompt": rig.plan(), "cron": "0 9 29 2 *"})
    rig.override(
        tenant, agents="lax,default", agent_module="tests.api.reordered_agents", allowed_tools=""
    )
    turn = backend.ok("POST", f"{session}/turns", {"prompt": rig.plan(bash("true"), "ran")})
    assert backend.ok("GET", f"{session}/turns/{turn['turn_id']}?wait=25")["status"] == "waiting"
    run = backend.ok("POST", f"/schedules/{schedule['schedule_id']}/run")["last_run"]
    agents = [backend.ok("GET", it)["agent"] for it in (session, f"/sessions/{run['session_id']}")]
    assert agents == ["default", "default"]
