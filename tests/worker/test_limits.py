"""Each cap ends a turn with its own name."""

import threading

import pytest

from baton import ApiError
from baton.local.model import Reply
from tests.kit.director import bash, call, echo
from tests.kit.rig import PATIENCE, eventually, lines, rigged

LIMITS = {
    "model_timeout_seconds": 4,
    "approval_timeout_seconds": 1,
    "max_turn_seconds": 12,
    "max_turn_cost_usd": 0.5,
    "max_session_cost_usd": 0.9,
    "max_workspace_mib": 1,
    "max_queued_turns": 2,
}


@pytest.fixture(scope="module")
def rig():
    with rigged(limits=LIMITS, agent_module="tests.kit.agent", allowed_tools=("Bash",)) as running:
        yield running


def test_a_model_that_never_answers_fails_the_turn_and_the_session_goes_on(rig, session):
    over = threading.Event()
    turn = rig.run(session, lambda _request: over.wait(PATIENCE) and "too late")
    over.set()
    assert (turn.status, turn.error.code) == ("failed", "model_timeout")
    assert rig.complete(session, "back").result == "back"


def test_silence_denies_a_call(rig, session, tmp_path):
    turn = session.send(rig.plan(call("mcp__kit__deploy", log=f"{tmp_path}/log"), echo))
    assert "Nobody answered" in eventually(lambda: session.turn(turn.turn_id).result)
    assert lines(tmp_path / "log") == []


def test_spending_stops_at_the_turns_cap_and_then_at_the_sessions(rig, session):
    costly = Reply(calls=bash("true").calls, input_tokens=100_000)
    codes = [rig.run(session, costly).error.code for _ in range(3)]
    assert codes == ["max_turn_cost_usd", "max_session_cost_usd", "max_session_cost_usd"]
    assert [turn.cost_usd for turn in session.turns()] == pytest.approx([0.603, 0.3015, 0])


def test_a_turn_stops_at_its_cap_on_time_and_only_so_many_may_queue(rig, session):
    endless, behind = session.send(rig.plan(bash("sleep 600"))), session.send(rig.plan("next"))
    with pytest.raises(ApiError, match="max_queued_turns") as refusal:
        session.send("one too many")
    assert refusal.value.status == 429
    assert session.wait(endless, timeout=PATIENCE).error.code == "max_turn_seconds"
    assert session.wait(behind, timeout=PATIENCE).result == "next"


def test_a_workspace_past_its_limit_is_a_visible_error_and_keeps_its_last_state(rig, session):
    turn = rig.run(session, bash("echo kept > small"), bash("head -c 2000000 /dev/zero > big"), "x")
    assert (turn.status, turn.error.code) == ("failed", "workspace_too_large")
    assert "max_workspace_mib" in turn.error.message
    assert rig.complete(session, bash("ls"), echo).result == "small"
    with pytest.raises(ApiError, match="max_workspace_mib"):
        session.put_file("big", bytes(2_000_000))
