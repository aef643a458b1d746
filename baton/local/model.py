"""A loopback server that speaks the Messages API and answers from a script, not a model."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Literal

from baton.local.serving import Request, Response, serving

Json = dict[str, Any]


_ERRORS = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Reply:
    """One assistant message, or an API error when `status` is not 200."""

    text: str = ""
    calls: Sequence[tuple[str, Json]] = ()
    status: int = 200
    seconds_per_word: float = 0
    input_tokens: int = 1000
    on_word: Callable[[str], None] = lambda word: None
    """Called before each piece of the text is sent."""
    stop_reason: str | None = None
    """Such as "max_tokens". By default, whichever a finished message would have."""
    usage: Json = field(default_factory=dict)
    """More of the API's usage fields, such as `cache_read_input_tokens`."""
    breaks: Literal["hang_up", "error"] | None = None
    """How the stream ends after the text, if it does not end well."""


Script = Callable[[Json], Reply]


def events(reply: Reply, model: str) -> Iterator[Json]:
    whole = message(reply, model)
    usage = {**whole["usage"], "output_tokens": 0}
    begun: Json = {**whole, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": begun}
    for index, block in enumerate(whole["content"]):
        empty: Json = {"text": ""} if block["type"] == "text" else {"input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        for delta in _deltas(reply, block):
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if reply.breaks:
            yield from [_error(529, "Overloaded")] if reply.breaks == "error" else []
            return
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"]},
        "usage": {"output_tokens": whole["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def message(reply: Reply, model: str) -> Json:
    texts = [{"type": "text", "text": reply.text}] if reply.text else []
    calls = [
        {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": name, "input": given}
        for name, given in reply.calls
    ]
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [*texts, *calls],
        "stop_reason": reply.stop_reason or ("tool_use" if calls else "end_turn"),
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": 100, **reply.usage},
    }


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
            return Response(reply.status, json.dumps(_error(reply.status, reply.text)).encode())
        if not body.get("stream"):  # the CLI's second try, after a stream has broken
            return Response(200, json.dumps(message(reply, body["model"])).encode())
        sent = events(reply, body["model"])
        frames = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in sent)
        return Response(200, frames, {"Content-Type": "text/event-stream"})

    return serving(respond)


def _deltas(reply: Reply, block: Json) -> Iterator[Json]:
    if block["type"] == "tool_use":
        yield {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return
    for word in re.findall(r"\s*\S+|\s+", reply.text) if reply.seconds_per_word else [reply.text]:
        time.sleep(reply.seconds_per_word)
        reply.on_word(word)
        yield {"type": "text_delta", "text": word}


def _error(status: int, text: str) -> Json:
    return {"type": "error", "error": {"type": _ERRORS.get(status, "api_error"), "message": text}}
