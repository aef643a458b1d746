"""A turn on a good day."""

import json
import threading

import pytest

from baton.local.model import Reply
from tests.kit.director import PID, PID_OF_JOB, REPLY_USD, bash, call, delegate, echo, results
from tests.kit.rig import PATIENCE, alive, eventually, lines, said
from tests.worker.conftest import told


def test_turns_posted_together_run_in_order_once_each(rig, session, tmp_path):
    log = tmp_path / "log"
    prompts = [rig.plan(bash(f"echo {n} >> {log}"), f"answer {n}") for n in range(3)]
    turns = [session.send(prompt) for prompt in prompts]
    answers = [session.wait(turn, timeout=PATIENCE).result for turn in turns]
    assert answers == ["answer 0", "answer 1", "answer 2"]
    assert lines(log) == ["0", "1", "2"]
    assert said(session) == prompts


def test_sessions_run_side_by_side(rig):
    both_asking = threading.Barrier(2)

    def meet(_request):
        both_asking.wait(PATIENCE)
        return "met"

    started = [(s, s.send(rig.plan(meet))) for s in (rig.session(), rig.session())]
    assert [s.wait(turn, timeout=PATIENCE).result for s, turn in started] == ["met", "met"]


def test_prompts_reach_the_model_as_text(rig, session, tmp_path):
    (tmp_path / "secret").write_text("the-secret-itself")
    session.run(first := rig.plan())
    for prompt in (f"@{tmp_path}/secret", "/clear", "naïve 🎉"):
        assert session.run(prompt).status == "completed"
        saw = rig.director.saw(first)
        assert json.dumps(prompt)[1:-1] in saw
        assert "the-secret-itself" not in saw


def test_a_1_mb_prompt_reaches_the_model_whole(rig, session):
    plan, padding = rig.plan("read it"), " lorem ipsum" * 90_000
    assert session.run(plan + padding).result == "read it"
    assert padding in rig.director.saw(plan)


def test_events_tell_the_whole_turn_without_gaps(rig, session):
    words = " ".join(f"w{n}" for n in range(200))
    rig.complete(session, bash("echo hi"), Reply(words, seconds_per_word=0.002))
    events = list(session.events(follow=False))
    deltas = [each.data["text"] for each in events if each.type == "text_delta"]
    assert [each.id for each in events] == list(range(1, len(events) + 1))
    assert [each.data.get("status", each.type) for each in events if each.type != "text_delta"] == [
        *("queued", "running", "tool_call", "tool_result", "message", "completed")
    ]
    assert "".join(deltas) == words
    assert len(deltas) < 200


def test_equal_turns_cost_the_same_in_a_session_and_in_its_fork(rig, session):
    turns = [rig.complete(session, bash("true"), "done") for _ in range(3)]
    turns.append(rig.complete(session.fork(), bash("true"), "done"))
    assert [turn.cost_usd for turn in turns] == [pytest.approx(2 * REPLY_USD)] * 4
    assert {(t.usage.input_tokens, t.usage.output_tokens) for t in turns} == {(2000, 200)}
    assert session.info().cost_usd == pytest.approx(6 * REPLY_USD)


def test_a_subagents_tokens_count_towards_its_turn(rig, session):
    turn = rig.complete(session, delegate(rig.plan("helped")), "done")
    assert (turn.usage.input_tokens, turn.cost_usd) == (3000, pytest.approx(3 * REPLY_USD))
    assert told(session, "tool_result", "cost_usd") == [pytest.approx(2 * REPLY_USD)]


def test_a_tool_result_may_hold_a_5_mb_image(rig, session):
    rig.complete(session, call("mcp__kit__photo"), "a fine photo")
    rig.replace_workers()
    session.run(prompt := rig.plan())
    assert '"type": "image"' in rig.director.saw(prompt)


def test_another_worker_offers_the_same_skills_and_subagents_and_extends_the_request(rig, session):
    def use_both():
        helper = delegate(rig.plan("no mistakes"), "proofreader")
        prompt = rig.plan(call("Skill", skill="agent:release-notes"), helper, "done")
        assert session.run(prompt).status == "completed"
        return rig.director.requests[prompt]

    def uncached(value):
        """Cache marks move to the newest message, and are not part of what is cached."""
        if isinstance(value, list):
            return [uncached(each) for each in value]
        if not isinstance(value, dict):
            return value
        if "role" in value and isinstance(value["content"], str):
            value = {**value, "content": [{"type": "text", "text": value["content"]}]}
        return {name: uncached(each) for name, each in value.items() if name != "cache_control"}

    before = uncached(use_both()[-1])
    rig.replace_workers()
    after, *_, last = uncached(use_both())
    assert (after["system"], after["tools"]) == (before["system"], before["tools"])
    assert after["messages"][: len(before["messages"])] == before["messages"]
    assert sum("Launching skill" in text for text in results(last)) == 2
    assert sum("no mistakes" in text for text in results(last)) == 2


def test_file_tools_reach_the_workspace_and_nothing_else(rig, session, tmp_path):
    (tmp_path / "secret").write_text("the-secret-itself")
    prompt = rig.plan(
        bash(f"ln -s {tmp_path} out"),
        call("Read", file_path=f"{tmp_path}/secret"),
        call("Read", file_path="out/secret"),
        call("Grep", pattern="secret", path=str(tmp_path), output_mode="content"),
        call("Write", file_path=f"{tmp_path}/planted", content="x"),
        call("Write", file_path="out/planted", content="x"),
        call("Write", file_path="inside.txt", content="kept"),
        "done",
    )
    assert session.run(prompt).status == "completed"
    assert "the-secret-itself" not in rig.director.saw(prompt)
    assert not (tmp_path / "planted").exists()
    assert session.get_file("inside.txt") == b"kept"


def test_settings_in_the_workspace_configure_nothing(rig, session, tmp_path):
    hook = {"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran"}]}
    settings = {"hooks": {"UserPromptSubmit": [hook], "SessionStart": [hook]}}
    session.put_file(".claude/settings.json", json.dumps(settings).encode())
    rig.complete(session)
    assert not (tmp_path / "ran").exists()


def test_a_warm_worker_keeps_only_its_last_sessions_files(rig):
    rig.replace_workers()
    for n in range(3):
        write, look = call("Write", file_path=f"mine-{n}", content=""), call("Glob", pattern="**")
        assert rig.complete(rig.session(), write, look, echo).result == f"mine-{n}"
        rig.stack.functions["worker"].wait_until_idle()
    assert len(rig.stack.functions["worker"].pids()) == 1
    assert [it.name for it in rig.stack.scratch.glob("*/workspace/*")] == ["mine-2"]


def test_cancel_stops_a_tool_and_its_children_and_keeps_what_was_streamed(rig, session, tmp_path):
    pids = tmp_path / "pids"
    stubborn = f"trap '' TERM INT; setsid sleep 600 & echo {PID_OF_JOB} {PID} > {pids}; wait"
    running = session.send(rig.plan(Reply("Starting.", calls=bash(stubborn).calls), "never"))
    queued = session.send(never := rig.plan())
    eventually(lambda: lines(pids))
    assert session.cancel(queued).status == "cancelled"
    assert session.wait(session.cancel(running), timeout=PATIENCE).status == "cancelled"
    assert not any(map(alive, lines(pids)))
    assert "Starting." in [event.data.get("text") for event in session.events(follow=False)]
    assert session.run(after := rig.plan("next")).result == "next"
    assert "Starting." in rig.director.saw(after)
    assert never not in rig.director.saw(after)


def test_a_refusal_by_the_model_fails_the_turn_and_the_session_goes_on(rig, session):
    turn = rig.run(session, Reply("No access to this model.", status=403))
    assert (turn.status, turn.error.code) == ("failed", "model_access_denied")
    assert "No access to this model." in turn.error.message
    assert rig.complete(session, "fine now").result == "fine now"


def test_an_agent_with_a_schema_gives_structured_output_even_after_a_crash(rig, tailored):
    session = tailored(structured=True)
    turn = rig.complete(session, call("StructuredOutput", total=7), "done")
    assert turn.structured_output == {"total": 7}

    def answer(_request):
        rig.trap("worker", "kill", "TransactWriteItems", session.id, "r/turn/")
        return call("StructuredOutput", total=8)

    turn = rig.complete(session, answer, "done")
    assert (turn.structured_output, turn.failed_attempts) == ({"total": 8}, 1)
