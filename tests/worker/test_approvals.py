"""A gated tool runs once if a person allows it, and otherwise never."""

import pytest

from baton import ApiError
from baton.local.model import Reply
from tests.kit.director import bash, call, delegate, echo, results
from tests.kit.rig import PATIENCE, eventually, lines
from tests.worker.conftest import told

TOOLS = {
    "built-in": lambda log: bash(f"echo ran >> {log}"),
    "in-process": lambda log: call("mcp__kit__deploy", log=str(log)),
}


@pytest.fixture
def session(shop):
    return shop.create_session()


@pytest.fixture(params=TOOLS)
def gated(request, log):
    return TOOLS[request.param](log)


def test_allow_runs_the_tool_once_even_when_sent_twice(rig, session, gated, log):
    waiting = rig.run(session, gated, "done")
    assert waiting.status == "waiting"
    assert [(waiting.pending.tool_name, waiting.pending.input)] == gated.calls
    assert lines(log) == []
    rig.replace_workers()
    session.allow(waiting)
    assert session.wait(session.allow(waiting), timeout=PATIENCE).status == "completed"
    assert session.allow(waiting).status == "completed"
    assert len(lines(log)) == 1


def test_deny_tells_the_model_why_and_cannot_be_undone(rig, session, gated, log):
    waiting = rig.run(session, gated, echo)
    turn = session.wait(session.deny(waiting, "Not on a Friday."), timeout=PATIENCE)
    assert "Not on a Friday." in turn.result
    with pytest.raises(ApiError, match="already denied"):
        session.allow(waiting)
    assert lines(log) == []


def test_cancel_denies_the_call_and_lets_the_next_turn_run(rig, session, gated, log):
    waiting = rig.run(session, gated, "never")
    behind = session.send(rig.plan("next"))
    assert session.wait(session.cancel(waiting), timeout=PATIENCE).status == "cancelled"
    assert session.wait(behind, timeout=PATIENCE).result == "next"
    with pytest.raises(ApiError, match="not waiting"):
        session.allow(waiting)
    assert lines(log) == []


def test_nothing_runs_while_a_turn_waits(rig, session, log):
    waiting = rig.run(session, bash(f"echo ran >> {log}"), "done")
    rig.replace_workers()
    behind = session.send(rig.plan())
    assert session.turn(behind.turn_id, wait=2).status == "queued"
    assert rig.stack.functions["worker"].pids() == []
    assert len(rig.sent_timers(session.id)) == 2  # one for each wake-up, set for the timeout
    session.deny(waiting)
    assert session.wait(behind, timeout=PATIENCE).status == "completed"


def test_parallel_calls_each_need_their_own_approval(rig, session, log):
    def missing(request):
        """As a model would: make the calls that have not run yet."""
        refused = any("was denied" in text for text in results(request))
        names = [name for name in "ab" if name not in lines(log)]
        calls = [("Bash", {"command": f"echo {name} >> {log}"}) for name in names]
        return "done" if refused else Reply(calls=calls)

    turn = rig.run(session, missing)
    allowed = turn.pending.input["command"].split()[1]
    assert lines(log) == []
    turn = session.wait(session.allow(turn), timeout=PATIENCE)
    assert (turn.status, lines(log)) == ("waiting", [allowed])
    assert session.wait(session.deny(turn), timeout=PATIENCE).status == "completed"
    assert lines(log) == [allowed]


def test_an_allowed_call_runs_though_megabytes_follow_it_in_the_transcript(rig, session, log):
    calls = [("mcp__kit__deploy", {"log": str(log), "notes": "x" * 2**20}), ("mcp__kit__photo", {})]
    waiting = session.run(prompt := rig.plan(Reply(calls=calls), "done"))
    assert session.wait(session.allow(waiting), timeout=PATIENCE).result == "done"
    assert lines(log) == ["deployed"]
    assert told(session, "tool_call", "name") == [name for name, _ in calls]
    assert "deployed" in rig.director.saw(prompt)
    assert '"type": "image"' in rig.director.saw(prompt)


def test_a_subagent_is_refused_a_gated_tool_and_told_why(rig, session, gated, log):
    turn = rig.complete(session, delegate(rig.plan(gated, echo)), echo)
    assert "which a subagent cannot wait for" in turn.result
    assert lines(log) == []


def test_an_allowed_call_that_is_cut_off_does_not_run_again(rig, session, log):
    waiting = rig.run(session, bash(f"echo ran >> {log}; sleep 600"), echo)
    session.allow(waiting)
    eventually(lambda: lines(log))
    rig.process("worker", session).kill()
    turn = session.wait(waiting, timeout=PATIENCE)
    assert turn.status == "completed"
    assert "outcome is unknown" in turn.result
    assert lines(log) == ["ran"]


def test_a_question_is_answered_through_the_same_route(rig, session):
    options = [{"label": name, "description": name} for name in ("Red", "Blue")]
    question = {"question": "Which?", "header": "Pick", "options": options, "multiSelect": False}
    waiting = rig.run(session, call("AskUserQuestion", questions=[question]), echo)
    with pytest.raises(ApiError, match="needs its answers"):
        session.allow(waiting)
    turn = session.wait(session.allow(waiting, answers={"Which?": "Blue"}), timeout=PATIENCE)
    assert "Blue" in turn.result
