import json

from baton.local.model import Reply
from lambdas.runtime.metrics import Metric
from tests.kit.director import bash
from tests.kit.rig import PATIENCE, eventually


def logged(rig):
    return [json.loads(line) for line in rig.stack.log.read_text().splitlines() if line[:1] == "{"]


def test_one_correlation_id_runs_from_the_request_to_the_worker(rig):
    response = rig.http.post("/sessions", json={"prompt": rig.plan()})

    def functions():
        wanted = response.headers["X-Correlation-Id"]
        return {each["function"] for each in logged(rig) if each.get("correlation_id") == wanted}

    eventually(lambda: functions() == {"api", "dispatcher", "worker"})
    assert {Metric.TURNS_ACCEPTED, Metric.TURNS_COMPLETED} <= {k for e in logged(rig) for k in e}


def test_logs_hold_no_prompt_answer_or_credentials(rig, session):
    prompt = rig.plan(bash("echo private-words > private-words"), "private-words")
    session.run(f"{prompt} private-words", timeout=PATIENCE)
    session.rename("private-words")
    rig.run(session, Reply("private-words", status=400))
    rig.http.post("/sessions", json={"prompt": [{"type": "private-words"}]})
    rig.stack.functions["dispatcher"].wait_until_idle()
    keys = [call["issued"] for call in rig.calls() if "issued" in call]
    assert keys
    assert not [text for text in ("private-words", *keys) if text in rig.stack.log.read_text()]


def test_turn_and_event_routes_do_not_import_the_sdk(rig):
    rig.stack.functions["api"].recycle()
    session = rig.session()
    turn = rig.complete(session)
    session.cancel(turn)
    assert len(list(session.stream(turn))) > 2
    assert list(session.turns()) == [turn]
    rig.http.get(f"/sessions/{session.id}/stream").raise_for_status()

    def importers():
        return {call["pid"] for call in rig.calls() if call.get("has_sdk")}

    pids = set(rig.stack.functions["api"].pids())
    assert not pids & importers()
    list(session.messages("context"))
    session.info()
    assert pids & importers(), "the probe does see an import when there is one"
