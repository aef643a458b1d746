"""A tool that returns `call.wait`: the model sees one call and one result, whenever that comes."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from baton import ApiError
from baton.local.model import Reply
from lambdas.authoring import Call
from lambdas.turns.jobs import result
from lambdas.worker.transcript.jobs import MAX_RESULT_CHARACTERS, TOOL_REMOVED, result_of
from tests.kit.director import REPLY_USD, bash, call, delegate, echo, results
from tests.kit.rig import PATIENCE, eventually, lines
from tests.worker.conftest import events, kill, told

QUERY = "mcp__shop__query"


def query(log, **more):
    return call(QUERY, log=str(log), **more)


def finish(log, rows):
    Path(f"{log}.tmp").write_text(rows)
    Path(f"{log}.tmp").rename(f"{log}.done")


def finished(session, turn):
    return session.wait(turn, timeout=PATIENCE, through_jobs=True)


def seen(rig, prompt):
    """The results in the model's last request, which must have no thought whose past changed."""
    assert rig.director.rejections[prompt] == []
    assert "No response requested" not in rig.director.saw(prompt)
    found = results(rig.director.requests[prompt][-1])
    return [each.partition("<system-reminder>")[0].strip() for each in found]


def test_checks_call_the_tool_with_its_key_and_no_model_and_survive_a_crash(rig, tailored, log):
    session = tailored()
    turn = session.run(prompt := rig.plan(query(log, every=1), query(log), "done"))
    assert (turn.status, turn.pending.kind, turn.pending.key) == ("waiting", "job", lines(log)[0])
    assert told(session, "tool_result", "text") == []
    Path(f"{log}.hold").touch()
    before = len(lines(log))
    eventually(lambda: len(lines(log)) > before)
    worker = rig.process("worker", session)
    assert worker.children() == []
    kill(worker)
    assert session.turn(turn.turn_id).pending.expires_at == turn.pending.expires_at
    assert len(rig.director.requests[prompt]) == 1
    finish(log, "3 rows")
    Path(f"{log}.hold").unlink()

    turn = finished(session, turn)
    assert (turn.result, turn.invocations, turn.failed_attempts) == ("done", 2, 0)
    assert (seen(rig, prompt), turn.cost_usd) == (["3 rows"] * 2, pytest.approx(3 * REPLY_USD))
    *one_job, on_purpose = lines(log)
    assert (len(set(one_job)), on_purpose in one_job) == (1, False)
    assert told(session, "turn", "status").count("waiting") == 1
    assert [each.path for each in session.changes(turn)] == ["rows.txt"]
    job, _ = events(session, "tool_result")
    assert job["text"] == "3 rows"
    assert job["started_at"] < job["ended_at"]


def test_a_callback_may_come_before_the_turn_waits_and_twice(rig, tailored, log):
    session, hold = tailored(), Path(f"{log}.hold")
    hold.touch()
    turn = session.send(prompt := rig.plan(query(log), echo))
    [key] = eventually(lambda: lines(log))
    for _ in range(2):
        session.send_result(turn, "Signed off.", key=key)
    hold.unlink()
    assert session.wait(turn, timeout=PATIENCE).result == "Signed off."
    assert (seen(rig, prompt), lines(log)) == (["Signed off."], [key])
    with pytest.raises(ApiError, match="another result"):
        session.send_result(turn, "Refused.", key=key)


def test_a_callback_wins_over_the_check_that_it_interrupts(rig, tailored, log):
    session, hold = tailored(), Path(f"{log}.hold")
    turn = session.run(prompt := rig.plan(query(log, every=1), "done"))
    hold.touch()
    before = len(lines(log))
    eventually(lambda: len(lines(log)) > before)
    finish(log, "from the check")
    session.send_result(turn, "from the callback", is_error=True)
    hold.unlink()
    assert (finished(session, turn).result, seen(rig, prompt)) == ("done", ["from the callback"])
    assert told(session, "tool_result", "is_error") == [True]


def test_an_edited_call_waits_and_is_checked_as_edited_with_no_new_approval(rig, tailored, log):
    session = tailored(gates=[QUERY])
    turn = session.run(prompt := rig.plan(query("/nowhere"), "done"))
    turn = session.wait(session.allow(turn, input={"log": str(log), "every": 1}), timeout=PATIENCE)
    assert (turn.pending.kind, turn.pending.input["log"]) == ("job", str(log))
    Path(f"{log}.fault").touch()
    finish(log, "3 rows")
    turn = finished(session, turn)
    assert (turn.result, len(turn.approvals), len(set(lines(log)))) == ("done", 1, 1)
    assert [each[:6] for each in seen(rig, prompt)] == ["3 rows"]
    assert rig.director.saw(prompt).count("changed its input") == 1
    assert "interrupted" not in rig.director.saw(prompt)


def test_parallel_calls_all_start_and_each_gets_its_own_result(rig, tailored, tmp_path):
    session, slow, quick = tailored(gates=["Bash"]), tmp_path / "slow", tmp_path / "quick"
    steps = query(slow), call("mcp__shop__whoami"), bash("echo approved"), query(quick, timeout=1)
    reply = Reply(calls=[each for step in steps for each in step.calls])
    turn = session.run(prompt := rig.plan(reply, "done"))
    assert (turn.pending.key, len(lines(quick))) == (lines(slow)[0], 1)
    turn = finished(session, session.send_result(turn, "slow rows"))
    assert (turn.pending.tool_name, len(rig.director.requests[prompt])) == ("Bash", 1)
    assert finished(session, session.allow(turn)).result == "done"

    [blocks] = (
        [block for block in message["content"] if block["type"] == "tool_result"]
        for message in rig.director.requests[prompt][-1]["messages"]
        if "tool_result" in json.dumps(message)
    )
    by_call = {block["tool_use_id"]: json.dumps(block["content"]) for block in blocks}
    expected = "slow rows", "tenant", "approved", "did not finish in time"
    calls = told(session, "tool_call", "tool_use_id")
    assert [it in by_call[each] for each, it in zip(calls, expected, strict=True)] == [True] * 4
    assert len(seen(rig, prompt)) == 4
    assert sorted(told(session, "tool_result", "tool_use_id")) == sorted(calls)


def test_a_subagent_is_told_that_it_cannot_wait_and_a_cancel_ends_a_wait(rig, tailored, log):
    session, helper = tailored(), rig.plan(query(log), echo)
    turn = rig.run(session, delegate(helper), query(log))
    assert "a subagent cannot wait" in rig.director.saw(helper)
    assert lines(log) == [turn.pending.key] * 2
    assert session.wait(session.cancel(turn), timeout=PATIENCE).status == "cancelled"
    session.run(later := rig.plan())
    assert "may still be running" in results(rig.director.requests[later][-1])[-1]


def test_a_crash_before_the_wait_is_recorded_repeats_nothing(rig, tailored, log):
    session = tailored()
    trap = rig.trap("worker", "kill", "TransactWriteItems", session.id, "waiting")
    turn = session.run(prompt := rig.plan(query(log, every=2), "done"))
    assert (turn.pending.kind, trap.exists(), turn.failed_attempts) == ("job", False, 1)
    session.set_metadata({"shop": False})
    assert finished(session, turn).result == "done"
    assert results(rig.director.requests[prompt][-1])[0].startswith(TOOL_REMOVED.content)


@pytest.mark.parametrize(
    "wrong",
    [
        {"timeout": timedelta(days=30, seconds=1)},
        {"timeout": timedelta()},
        {"timeout": 60},
        {"timeout": timedelta(hours=1), "check_every": timedelta(milliseconds=10)},
    ],
)
def test_a_wait_past_its_limits_is_refused(wrong):
    with pytest.raises(ValueError, match="must be a timedelta"):
        Call(id="c", idempotency_key="k", context=None).wait(**wrong)


def test_a_result_that_is_empty_or_huge_is_one_that_the_model_can_take():
    assert result_of(result(" ")).content == "(The job gave no output.)"
    [block] = result_of(result([{"type": "text", "text": "x" * 60_000}] * 3)).content[1:]
    assert block["text"].count("x") == MAX_RESULT_CHARACTERS - 60_000
    assert block["text"].endswith("characters are shown.]")
