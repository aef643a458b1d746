"""The default provider: the real CLI, set up as the template says, against a stand-in Bedrock."""

import base64
import json
import re
import struct
import zlib
from urllib.parse import unquote

from baton.local.model import Reply, events
from baton.local.serving import Response, serving
from tests.infra.iam import Need, allows, statements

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


def test_a_turn_calls_only_the_models_that_the_workers_role_allows(rig, synthesize):
    stacks, seen = synthesize(), []

    def bedrock(request):
        seen.append(request)
        if request.method == "GET":
            return Response(200, b'{"inferenceProfileSummaries": []}')
        frames = b"".join(map(frame, events(Reply("from Bedrock"), "claude-sonnet-5-6")))
        return Response(200, frames, {"Content-Type": "application/vnd.amazon.eventstream"})

    variables = stacks.variables("Worker")
    chosen = {k: v for k, v in variables.items() if k.startswith(("ANTHROPIC_", "CLAUDE_"))}
    with serving(bedrock) as url:
        turn = rig.complete(rig.session(environment={**chosen, "ANTHROPIC_BEDROCK_BASE_URL": url}))
    assert turn.result == "from Bedrock"
    assert turn.cost_usd > 0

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
