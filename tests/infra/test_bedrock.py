"""The default provider: the real CLI, set up as the template says, against a stand-in Bedrock."""

import base64
import json
import re
import struct
import uuid
import zlib
from dataclasses import replace
from urllib.parse import unquote

import pytest

from baton import Client, backups
from baton.backups import plain
from baton.local.model import Reply, events
from baton.local.serving import Response, serving
from tests.infra.iam import Need, allows, statements
from tests.kit.director import REPLY_USD, call, delegate
from tests.kit.rig import eventually
from tests.worker.conftest import kill

ACTIONS = {"invoke": "InvokeModel", "invoke-with-response-stream": "InvokeModelWithResponseStream"}


def frame(event):
    """One message of AWS's binary event stream."""
    fields = {b":event-type": b"chunk", b":message-type": b"event"}
    headers = b"".join(
        bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
        for name, value in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def bedrock(rig, synthesize):
    """Plays the rig's plans. Gives the requests, and the variables that lead a worker to it."""
    seen = []

    def respond(request):
        seen.append(request)
        if request.method == "GET":
            return Response(200, b'{"inferenceProfileSummaries": []}')
        model = re.search(r"claude-[^/]+", request.target)[0]  # a reply does not name its profile
        reply = rig.director(json.loads(request.body))
        if reply.status != 200:
            kind = {"x-amzn-ErrorType": "ValidationException"}
            return Response(reply.status, json.dumps({"message": reply.text}).encode(), kind)
        frames = b"".join(map(frame, events(reply, model)))
        return Response(200, frames, {"Content-Type": "application/vnd.amazon.eventstream"})

    variables = synthesize().variables("Worker")
    chosen = {
        name: value
        for name, value in variables.items()
        if name.startswith(("ANTHROPIC_", "CLAUDE_", "BATON_MODEL_PROVIDER"))
    }
    with serving(respond) as url:
        yield seen, {**chosen, "ANTHROPIC_BEDROCK_BASE_URL": url}


def test_a_turn_calls_only_the_models_that_the_workers_role_allows(rig, synthesize, bedrock):
    stacks, (seen, variables) = synthesize(), bedrock
    turn = rig.complete(rig.session(environment=variables), "from Bedrock")
    assert (turn.result, turn.cost_usd) == ("from Bedrock", pytest.approx(1.1 * REPLY_USD))
    assert b'"ttl":"1h"' in seen[-1].body

    granted = statements(stacks, "WorkerRole")
    for request in (each for each in seen if each.method == "POST"):
        assert "/bedrock/aws4_request" in request.headers["Authorization"]
        model, verb = re.fullmatch(r"/model/(.+)/([a-z-]+)", unquote(request.target)).groups()
        foundation = model.removeprefix("us.")
        for resource in (
            f"Region:AccountId:inference-profile/{model}",
            f"us-west-2::foundation-model/{foundation}",
            f"::foundation-model/{foundation}",
        ):
            need = Need(f"bedrock:{ACTIONS[verb]}", f"arn:Partition:bedrock:{resource}")
            assert allows(granted, need), need


def test_each_profile_costs_what_bedrock_bills_for_it_even_after_a_crash(rig, bedrock):
    bare = {"ANTHROPIC_MODEL": "claude-sonnet-5-6"}  # the CLI picks the `us.` profile for it
    subagents = {"CLAUDE_CODE_SUBAGENT_MODEL": "global.anthropic.claude-sonnet-5-6"}
    session, crashed = rig.session(environment=bedrock[1] | bare | subagents), []

    def crash_once(_request):
        if not crashed:
            eventually(lambda: len(list(session.messages())) == 3)  # the result is stored
            crashed.append(kill(rig.process("worker", session)))
        return delegate(rig.plan())

    # Only the transcript is left to say that this reply wrote for an hour, at $4 a million.
    hour = {"cache_creation": {"ephemeral_1h_input_tokens": 750}}
    first = replace(delegate(rig.plan()), usage={"cache_creation_input_tokens": 750, **hour})
    turn = rig.complete(session, first, crash_once, "done")
    usd = (3 * 1.1 + 2) * REPLY_USD + 1.1 * 750 * 4e-6
    assert (turn.failed_attempts, turn.cost_usd) == (1, pytest.approx(usd))


@pytest.mark.parametrize("reply", [call("Glob", pattern="*"), "done"], ids=["a call", "an answer"])
def test_a_cap_counts_what_bedrock_bills(rig, bedrock, reply):
    session = rig.session(environment=bedrock[1], max_turn_cost_usd=1.05 * REPLY_USD)
    turn = rig.run(session, reply, "done")
    assert turn.error.code == "max_turn_cost_usd"
    assert turn.cost_usd == pytest.approx(1.1 * REPLY_USD)


@pytest.mark.parametrize(
    "refusal",
    [
        "messages.1.content.0: Invalid `signature` in `thinking` block",
        "This thinking block was not made by your account.",  # words that the CLI does not know
    ],
    ids=["documented", "unknown"],
)
def test_a_session_goes_on_in_an_account_that_refuses_its_thoughts(rig, bedrock, tmp_path, refusal):
    """The stand-in signs no thought, so any that it gets is the other account's."""
    origin = Client(rig.stack.url, tenant=rig.tenant())
    session, refused = origin.create_session(), []
    rig.complete(session, call("Glob", pattern="*"), "The word is plum.")
    backups.back_up(origin, tmp_path)
    there = Client(rig.stack.url, tenant=rig.tenant(environment=bedrock[1]))
    backups.restore(there, tmp_path)
    copy = str(uuid.uuid4())
    there.import_session(copy, [*plain.read_lines(next(tmp_path.rglob("transcript.jsonl")))])

    def strict(request):
        if '"signature"' in (sent := json.dumps(request["messages"])):
            refused.append(sent)
            return Reply(refusal, status=400)
        return f"{sent.count('The word is plum.')} {sent.count('Withheld')}"

    for each, refusals in ((session.id, True), (session.id, False), (copy, False)):
        turn = rig.complete(there.session(each), strict)
        assert (turn.result, turn.warnings, bool(refused)) == ("1 0", [], refusals)
        refused.clear()
