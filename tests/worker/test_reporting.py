"""Events and the transcript say what the model thought, when each call ran, and what failed."""

import json

import pytest
from claude_agent_sdk import ResultMessage

from baton.local.model import DATA_RETENTION_REQUIRED, REFUSAL, USAGE_LIMIT_REACHED, Reply
from lambdas.turns.transcript import marks
from lambdas.worker.model_errors import failure_of
from lambdas.worker.transcript.events import EventBuilder
from tests.kit.director import bash, call, delegate, echo
from tests.kit.rig import PATIENCE
from tests.worker.conftest import events, read


def marked(session, mark):
    return [entry[mark] for entry in session.transcript() if mark in entry]


@pytest.mark.parametrize("field", ["note", "reasoning"])
def test_each_thought_with_text_is_an_event_of_its_own(rig, tailored, field):
    session = tailored(reasons=True) if field == "reasoning" else tailored()
    step = Reply("First.", calls=bash("true").calls, note="Looking.", reasoning="Hmm.")
    assert rig.complete(session, step, "Done.").result == "Done."
    thoughts = [{"text": "", field: text} for text in ("Hmm.", "Looking.")]
    first, done = {"text": "First."}, {"text": "Done."}
    asked = thoughts[:1] if field == "reasoning" else []
    assert events(session, "text_delta") == [*asked, first, thoughts[1], done]
    assert (read(session), events(session, "resumed")) == ("First.Done.", [])
    assert set(marked(session, marks.THINKING)) == {field} - {"note"}


def test_a_thought_that_a_crash_kept_from_the_log_is_added_once():
    thought = {"type": "assistant", "message": {"content": [{"type": "thinking", "thinking": "A"}]}}
    builder = EventBuilder(lambda: 0)
    assert [each.data for each in builder.catch_up([thought], [])] == [{"text": "", "note": "A"}]
    assert (builder.catch_up([thought], []), builder.streaming) == ([], False)


def test_each_call_reports_when_it_ran_and_whether_it_was_denied(rig, tailored):
    session = tailored(gates=["mcp__shop__whoami"])
    one_after_another = Reply(calls=[*bash("sleep 0.3").calls, *bash("false").calls])
    outside, malformed = call("Read", file_path="/etc/passwd"), bash(7)
    helper, gated = delegate(rig.plan(bash("true"), "helped")), call("mcp__shop__whoami")
    steps = one_after_another, outside, malformed, helper, gated, gated, "done"
    turn = session.run(prompt := rig.plan(*steps))
    turn = session.wait(session.allow(turn, input={"edited": True}), timeout=PATIENCE)
    turn = session.wait(session.deny(turn, "No."), timeout=PATIENCE)

    found = events(session, "tool_result")
    slow, quick, outside, malformed, inner, outer, approved, denied = found
    assert slow["started_at"] < slow["ended_at"] <= quick["started_at"] <= quick["ended_at"]
    assert outer["started_at"] <= inner["started_at"] <= inner["ended_at"] <= outer["ended_at"]
    assert approved["started_at"] >= turn.approvals[0].model_dump(mode="json")["at"][:23]
    never_ran = [(it["started_at"], it["ended_at"]) for it in (outside, malformed, denied)]
    assert never_ran == [(None, None)] * 3
    assert [it for it in found if it["denied"]] == [outside, denied]
    assert denied["text"] == "The call was denied. No."
    assert rig.director.rejections[prompt] == []

    fork = session.fork()
    reports = marked(fork, marks.CALL)
    assert [it["started_at"] for it in reports] == [it["started_at"] for it in found if it != inner]
    assert [it["input"] for it in reports if "input" in it] == [{"edited": True}]
    assert marked(fork, marks.TURN) == [turn.turn_id]


def test_a_cancelled_turn_is_marked_in_its_transcript(rig, shop):
    session = shop.create_session()
    turn = session.wait(session.cancel(rig.run(session, bash("true"))), timeout=PATIENCE)
    assert list(session.transcript())[-1] == {"type": marks.STOPPED, marks.TURN: turn.turn_id}
    assert "did not run" in rig.complete(session, echo).result


def test_a_fault_of_the_account_says_what_to_do_and_withholds_nothing(rig, shop):
    session = shop.create_session()
    faults = {"usage limit": USAGE_LIMIT_REACHED, "aws_review": DATA_RETENTION_REQUIRED}
    prompts = {advice: rig.plan(fault) for advice, fault in faults.items()}
    for advice, prompt in prompts.items():
        error = session.run(prompt).error
        assert (error.code, advice in error.message) == ("model_account_error", True)
    assert session.run(later := rig.plan("back")).result == "back"
    assert all(prompt in rig.director.saw(later) for prompt in prompts.values())

    log = (json.loads(it) for it in rig.stack.log.read_text().splitlines() if it.startswith("{"))
    ended = [it for it in log if it.get("session_id") == session.id and it.get("code")]
    assert {(it["tenant"], it["agent"]) for it in ended if it["function"] == "worker"} == {
        (shop.headers["X-Tenant-Id"], "guarded")
    }


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [
        (400, "Credit balance is too low", "model_account_error"),
        (400, "API Error: 400 This organization has been disabled.", "model_account_error"),
        (400, "API Error: 400 Model use case details have not been sent.", "model_account_error"),
        (400, "API Error: 400 messages.0.content.0: 'billing' is not an image", "model_error"),
        (403, "API Error: 403 Your account is not authorized.", "model_access_denied"),
        (404, "API Error: 404 model: nonesuch", "model_error"),
    ],
)
def test_an_endpoints_error_has_its_code_and_status(status, said, code):
    result = ResultMessage("success", 0, 0, True, 1, "s", result=said, api_error_status=status)
    assert (failure_of(result).code, failure_of(result).status) == (code, status)


def test_a_refusal_and_an_unenforced_schema_are_reported_in_batons_words(rig, session):
    error = rig.run(session, REFUSAL).error
    assert (error.code, "Claude" in error.message) == ("model_refused", False)
    turn = rig.complete(session, Reply('{"total": ', stop_reason="schema_enforcement_failed"))
    assert [each.code for each in turn.warnings] == ["schema_not_enforced"]
