"""A call runs before the CLI has mirrored it, and a crash in between still loses nothing."""

from datetime import timedelta

import pytest
from claude_agent_sdk import (
    AssistantMessage,
    StreamEvent,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from baton import Client
from lambdas.service.history.deleting import discard_unfinished
from lambdas.turns import changes
from lambdas.turns.models import Posting
from lambdas.turns.repository import TurnRepository
from lambdas.turns.transcript import marks
from lambdas.turns.transcript.ahead import never_mirrored
from lambdas.worker.transcript.write_ahead import MAX_BYTES, Unmirrored
from tests.kit.director import REPLY_USD, bash, call, echo, results
from tests.kit.rig import eventually, lines
from tests.resuming.kept_agent import SETTINGS

PROMPT = {"type": "user", "uuid": "prompt", "message": {"content": "Go."}}


def streamed(*tools, content="Done."):
    """A call of each, in a reply of its own. All but the last have a result."""
    unmirrored = Unmirrored()
    for number, tool in enumerate(tools):
        end = {"delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 7}}
        use, usage = ToolUseBlock(f"id{number}", tool, {}), {"input_tokens": 3, "output_tokens": 1}
        messages = [
            StreamEvent("", "", {"type": "message_start"}),
            AssistantMessage([use], "m", usage=usage, message_id=tool, uuid=f"call{number}"),
            StreamEvent("", "", end),
            UserMessage([ToolResultBlock(use.id, content)], uuid=f"result{number}"),
        ]
        for message in messages[: 3 if number == len(tools) - 1 else 4]:
            unmirrored.note_streamed(message)
    return unmirrored


def uuids(entries):
    return [it["uuid"] for it in entries]


def test_only_what_the_mirror_lacks_is_copied_and_only_once():
    (unmirrored := streamed("Read", "Write")).note_mirrored([{"type": "system", "uuid": "call0"}])
    *_, last = entries = unmirrored.copy(dict)["entries"]
    assert uuids(entries) == ["result0", "call1"]
    assert last["message"]["usage"] == {"input_tokens": 3, "output_tokens": 7}
    assert unmirrored.copy(dict)["entries"] == []


@pytest.mark.parametrize(("tool", "content"), [("Skill", "Loaded."), ("Read", "x" * MAX_BYTES)])
def test_a_result_that_a_copy_cannot_stand_for_needs_the_mirror(tool, content):
    assert streamed(tool, "Write", content=content).copy(dict) is None


def test_a_hooks_note_needs_the_mirror_until_the_next_reply_is_there():
    def reply(uuid, message_id):
        return {"type": "assistant", "uuid": uuid, "message": {"id": message_id, "content": []}}

    call0, result0, _ = streamed("Write", "Edit").copy(dict)["entries"]
    (unmirrored := streamed("Write", "Edit")).annotated.add("id0")
    for entry in (call0, result0, reply("of the same reply", "Write")):
        unmirrored.note_mirrored([entry])
        assert unmirrored.copy(dict) is None
    unmirrored.note_mirrored([reply("a thought", "Edit")])
    assert uuids(unmirrored.copy(dict)["entries"]) == ["call1"]


def test_a_copy_counts_only_for_what_never_came():
    copy = streamed("Write", "Write").copy(dict)
    first, result, _ = copy["entries"]
    lost = never_mirrored([PROMPT, copy, first], "session")
    chain = [(it["parentUuid"], it["uuid"]) for it in lost]
    assert chain == [("call0", "result0"), ("result0", "call1")]
    assert never_mirrored([PROMPT, copy, first, *lost], "session") == []
    assert never_mirrored([PROMPT, copy, first, result, {**first, "uuid": "anew"}], "session") == []


def test_a_crash_before_the_mirror_repeats_no_call_and_loses_no_cost(rig, tmp_path):
    client = Client(rig.stack.url, tenant=rig.tenant(**SETTINGS))

    def crashed_ahead():
        """On a busy machine the mirror can win, which must give the same turn."""
        session = client.create_session()
        dies = call("mcp__own__die", log=str(log := tmp_path / session.id))
        # The first two calls follow the prompt and a note, so they wait for the mirror.
        turn = rig.run(session, bash("true"), bash("mkdir d; cd d"), dies, bash("pwd"), echo)
        assert (turn.status, turn.failed_attempts, lines(log)) == ("completed", 1, ["ran"])
        assert turn.cost_usd == pytest.approx(5 * REPLY_USD)
        assert "outcome is unknown" in results(rig.director.requests[turn.prompt][-1])[2]
        assert turn.result.endswith("/workspace/d")
        return "__die" in str([it for it in session.transcript() if it["type"] == marks.AHEAD])

    assert any(crashed_ahead() for _ in range(5))


@pytest.mark.parametrize("note", ["a steer", "a hook's"])
def test_no_call_is_stored_ahead_of_a_note_that_the_model_acted_on(rig, tmp_path, note):
    def first(_request):
        eventually(lambda: any(it["type"] == "user" for it in session.transcript()))
        if note == "a steer":
            session.send("Pay.", when_busy="steer")
        return bash("sleep 0.3")

    wishes = {} if note == "a steer" else {"hook": "PostToolUse"}
    session = Client(rig.stack.url, tenant=rig.tenant(**SETTINGS)).create_session(metadata=wishes)
    turn = rig.complete(session, first, call("mcp__own__die", log=str(tmp_path / "log")), "Ok.")
    copies = [it for it in session.transcript() if it["type"] == marks.AHEAD]
    assert "mcp__own__die" not in str(copies)
    assert ("Pay." if note == "a steer" else f"In {turn.turn_id}") in rig.director.saw(turn.prompt)
    assert [it.joined for it in session.turns()][1:] == [turn.turn_id] * (note == "a steer")


def test_calls_are_stored_ahead_again_once_a_note_is_mirrored(rig, session):
    prompt = rig.complete(session, *(bash(f"echo {it}") for it in range(8)), "Ok.").prompt
    assert "new disk" in rig.director.saw(prompt)  # with the first result
    assert marks.AHEAD in [it["type"] for it in session.transcript()]


def test_a_turn_that_ends_with_no_worker_shows_the_call_that_was_stored_ahead(world):
    session, _ = world.host().blocking.create("session")
    repository = TurnRepository(session.records)
    turn, _ = repository.accept(Posting("Go.", "request"), limit=1)
    repository.apply(changes.start, turn.turn_id, history_length=0)
    session.append([PROMPT, streamed("Write").copy(dict)])
    session.delete(timedelta(days=1))
    deleted = world.host().blocking.deleted.get("session")
    for _ in range(2):
        discard_unfinished(deleted)
    assert [it["type"] for it in deleted.load()] == ["user", marks.AHEAD, "assistant"]
