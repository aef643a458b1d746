"""Approval as policy, and a gate that holds when the definition, the files or the clock move."""

import json

import pytest

from baton import ApiError
from tests.kit.director import bash, call, delegate, echo
from tests.kit.rig import PATIENCE, eventually, lines
from tests.worker.conftest import refund, refunded, told

REFUND = "mcp__shop__refund"


def settled(session, turn):
    return session.wait(turn, timeout=PATIENCE)


def test_a_predicate_lets_small_calls_run_and_an_approver_may_edit_a_large_one(rig, tailored, log):
    session = tailored(above=50, allowed=[], approvers="operator")
    waiting = session.run(prompt := rig.plan(refund(10, log), refund(90, log), "done"))
    assert (waiting.pending.kind, waiting.pending.approvers) == ("approval", "operator")
    with pytest.raises(ApiError, match="amount"):
        session.allow(waiting, input={"amount": "all", "log": str(log)})
    turn = settled(session, session.allow(waiting, input={"amount": 60, "log": str(log)}))
    assert (turn.result, refunded(log)) == ("done", [10, 60])
    assert 'changed its input. It ran with: {\\"amount\\": 60' in rig.director.saw(prompt)


def test_remember_allows_a_tool_for_the_rest_of_its_session_only(rig, tailored, log):
    session, step = tailored(gates=["Bash"]), bash(f"echo ran >> {log}")
    waiting = rig.run(session, step, step, "done")
    with pytest.raises(ApiError, match="command"):
        session.allow(waiting, input={"script": "true"})
    assert settled(session, session.allow(waiting, remember=True)).result == "done"
    assert (rig.complete(session, step, "done").approvals, len(lines(log))) == ([], 3)
    assert rig.run(session.fork(), step).status == "waiting"


def test_a_denial_wins_over_a_definition_that_no_longer_gates_the_tool(rig, tailored, log):
    session = tailored(gates=[REFUND])
    waiting = rig.run(session, refund(1, log), echo)
    session.set_metadata({"allowed": [REFUND]})
    assert "denied. No." in settled(session, session.deny(waiting, "No.")).result
    assert lines(log) == []


@pytest.mark.parametrize("allow", [True, False])
def test_a_tool_removed_while_its_call_waits_ends_the_call(rig, tailored, log, allow):
    session = tailored(gates=[REFUND])
    waiting = rig.run(session, refund(1, log), echo)
    session.set_metadata({"shop": False})
    turn = settled(session, session.allow(waiting) if allow else session.deny(waiting))
    assert ("no longer available" if allow else "denied") in turn.result
    assert (turn.invocations, told(session, "tool_result", "text")) == (3, [turn.result])


def test_a_server_that_is_down_at_the_decision_ends_the_call_and_shows(rig, tailored):
    session = tailored(gates=["mcp__far__echo"], remote={"far": "up"})
    waiting = rig.run(session, call("mcp__far__echo"), echo)
    assert (waiting.status, waiting.warnings) == ("waiting", [])
    session.set_metadata({"gates": ["mcp__far__echo"], "remote": {"far": "down"}})
    turn = settled(session, session.allow(waiting))
    assert "no longer available" in turn.result
    assert [(each.code, "'far'" in each.message) for each in turn.warnings] == [
        ("mcp_server_unavailable", True)
    ]
    assert '"server":"far"' in rig.stack.log.read_text()


@pytest.mark.parametrize(
    ("gate", "meant"), [("refund", REFUND), ("mcp__far__ecko", "mcp__far__echo")]
)
def test_a_gate_that_matches_no_tool_fails_the_turn(rig, tailored, log, gate, meant):
    session = tailored(gates=[gate], remote={"far": "up"})
    turn = rig.run(session, call(meant, amount=1, log=str(log)), "ran")
    assert (turn.status, turn.error.code) == ("failed", "agent_failed")
    assert repr(meant) in turn.error.message
    assert all(told(session, "tool_result", "is_error"))
    assert lines(log) == []


def test_a_definitions_own_hook_may_defer_a_call_for_approval(rig, tailored, log):
    session, step = tailored(defer=True), bash(f"echo ran >> {log}")
    helper = rig.plan(step, echo)
    waiting = rig.run(session, delegate(helper), step, step, echo)
    assert "a subagent cannot wait" in rig.director.saw(helper)
    assert (waiting.status, lines(log)) == ("waiting", [])
    waiting = settled(session, session.allow(waiting))
    assert (waiting.status, lines(log)) == ("waiting", ["ran"])
    assert "denied" in settled(session, session.deny(waiting)).result
    assert lines(log) == ["ran"]


def test_no_call_runs_before_it_is_stored_even_a_subagents(rig, session, log):
    traps = []

    def attempt(_request):
        traps.append(rig.trap("worker", "down", session.id, "TransactWrite", '"c/', once=False))
        return bash(f"echo ran >> {log}")

    turn = session.send(rig.plan(delegate(rig.plan(attempt, "helped")), "done"))
    eventually(lambda: "Bash" in told(session, "tool_call", "name"))
    assert (session.turn(turn.turn_id, wait=1).status, lines(log)) == ("running", [])
    traps[0].unlink()
    assert (settled(session, turn).result, lines(log)) == ("done", ["ran"])


def test_no_tool_starts_after_a_cancel_that_came_while_the_files_were_restored(rig, tailored, log):
    session = tailored(gates=["Bash"])
    session.put_file("large", bytes(range(256)) * 4000)
    waiting = rig.run(session, bash(f"echo ran >> {log}"), "done")
    slow = rig.trap("worker", "down", '"GetObject"', session.id, once=False)
    session.allow(waiting)
    eventually(lambda: session.turn(waiting.turn_id).invocations == 2)
    session.cancel(waiting)
    slow.unlink()
    assert (settled(session, waiting).status, lines(log)) == ("cancelled", [])
    assert "did not run" in told(session, "tool_result", "text")[0]


def test_no_tool_starts_after_a_cancel_that_came_with_the_models_reply(rig, session, log):
    def cancelling(_request):
        session.cancel(next(iter(session.turns())))
        return bash(f"echo ran >> {log}")

    assert (rig.run(session, cancelling).status, lines(log)) == ("cancelled", [])


def test_an_approved_command_runs_where_the_one_before_left_the_shell(rig, tailored):
    session = tailored(gates=["Bash"])
    session.put_file("notes.txt", b"old")
    steps = bash("mkdir 'a b'; cd 'a b'"), bash("echo new > notes.txt"), bash("pwd"), echo
    turn = rig.run(session, *steps)
    while turn.status == "waiting":
        turn = settled(session, session.allow(turn))
    assert turn.result.endswith("/workspace/a b")
    assert (session.get_file("notes.txt"), session.get_file("a b/notes.txt")) == (b"old", b"new\n")
    assert json.dumps([each.input for each in turn.approvals]).count("cd ") == 1
