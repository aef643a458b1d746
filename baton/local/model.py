"""A loopback server that speaks the Messages API and answers from a script, not a model."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from baton.local.serving import Request, Response, serving

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """One assistant message, or an API error when `status` is not 200."""

    text: str = ""
    calls: Sequence[tuple[str, Json]] = ()
    status: int = 200
    seconds_per_word: float = 0
    input_tokens: int = 1000
    on_word: Callable[[str], None] = lambda word: None


Script = Callable[[Json], Reply]


def events(reply: Reply, model: str) -> Iterator[Json]:
    yield {
        "type": "message_start",
        "message": {
            "id": f"msg_{secrets.token_hex(12)}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [],
            "stop_reason": None,
            "usage": {"input_tokens": reply.input_tokens, "output_tokens": 0},
        },
    }
    if reply.text:
        yield {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": ""},
        }
        for word in (
            re.findall(r"\s*\S+|\s+", reply.text) if reply.seconds_per_word else [reply.text]
        ):
            time.sleep(reply.seconds_per_word)
            reply.on_word(word)
            yield {
                "type": "content_block_delta",
                "index": 0,
                "delta": {"type": "text_delta", "text": word},
            }
        yield {"type": "content_block_stop", "index": 0}
    for index, (name, arguments) in enumerate(reply.calls, start=int(bool(reply.text))):
        block = {
            "type": "tool_use",
            "id": f"toolu_{secrets.token_hex(12)}",
            "name": name,
            "input": {},
        }
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if reply.calls else "end_turn"},
        "usage": {"output_tokens": 100},
    }
    yield {"type": "message_stop"}


def scripted_model(script: Script) -> AbstractContextManager[str]:
    """Serve `script` on a free loopback port; the context yields the base URL."""

    def respond(request: Request) -> Response:
        if request.method != "POST" or not request.target.startswith("/v1/messages"):
            return Response(404, b"{}")
        if "count_tokens" in request.target:
            return Response(200, b'{"input_tokens": 1000}')
        body = json.loads(request.body)
        reply = script(body)
        if reply.status != 200:
            error = {"type": "error", "error": {"type": "api_error", "message": reply.text}}
            return Response(reply.status, json.dumps(error).encode())
        sent = events(reply, body["model"])
        frames = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in sent)
        return Response(200, frames, {"Content-Type": "text/event-stream"})

    return serving(respond)
