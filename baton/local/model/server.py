"""Serves a script's replies in the Messages API's format."""

import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Protocol, runtime_checkable

from baton.local.model.cache import CacheUse, PromptCache
from baton.local.model.prefix import Json, Signer, blocks_of, is_unscripted_thought
from baton.local.model.reply import Reply
from baton.local.serving import Request, Response, serving

_ERRORS = {400: "invalid_request_error", 429: "rate_limit_error", 529: "overloaded_error"}
_AT_THE_START: dict[str, Json] = {
    "text": {"text": ""},
    "thinking": {"thinking": "", "signature": ""},
    "tool_use": {"input": {}},
}


class ModelRequest(Json):
    """A request as a script sees it: the replies in it hold only what the script gave."""

    def __init__(self, sent: Json, cache: CacheUse) -> None:
        messages = filter(None, map(_as_scripted, sent["messages"]))
        super().__init__(sent, messages=list(messages))
        self.sent = sent
        """The request as it came, with the empty thought that opens each reply."""
        self.cached_bytes = cache.read
        """How much of its tools, system prompt and messages was read from the prompt cache."""
        self.total_bytes = cache.total


Script = Callable[[ModelRequest], Reply]


@runtime_checkable
class _RecordsRejections(Protocol):
    def record_rejection(self, request: Json, message: str) -> None:
        """Called in place of the script, for a request that holds an invalid thought."""


def scripted_model(
    script: Script, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
) -> AbstractContextManager[str]:
    """Serve `script` on a free loopback port; the context yields the base URL.

    The prompt cache expires by `clock`.
    """
    cache = PromptCache()

    def respond(request: Request) -> Response:
        if request.method != "POST" or not request.target.startswith("/v1/messages"):
            return Response(404, b"{}")
        if "count_tokens" in request.target:
            return Response(200, b'{"input_tokens": 1000}')
        body = json.loads(request.body)
        signer, thinking = Signer(body), body.get("thinking") or {}
        on_mismatch = thinking.get("block_binding", {}).get("prefix_mismatch_behavior")
        if signer.error and on_mismatch != "drop_block":
            if isinstance(script, _RecordsRejections):
                script.record_rejection(body, signer.error)
            return _refused(400, signer.error)
        cached = cache.use(body, clock().timestamp())
        reply = script(ModelRequest(body, cached))
        if reply.status != 200:
            return _refused(reply.status, reply.text)
        whole = _message(reply, body["model"], *_thoughts(reply, thinking, signer))
        if reply.cache_in_usage:
            whole["usage"] |= cached.usage(reply.input_tokens) | reply.usage
        if not body.get("stream"):  # the CLI's second try, after a stream has broken
            return Response(200, json.dumps(whole).encode())
        sent = _streamed(reply, whole)
        frames = (f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in sent)
        return Response(200, frames, {"Content-Type": "text/event-stream"})

    return serving(respond)


def events(reply: Reply, model: str) -> Iterator[Json]:
    """The stream of a reply with no thoughts, for a server with another provider's framing."""
    return _streamed(reply, _message(reply, model, [], []))


def _as_scripted(message: Json) -> Json | None:
    if message["role"] != "assistant" or isinstance(message["content"], str):
        return message
    kept = [block for block in blocks_of(message) if not is_unscripted_thought(block)]
    return {**message, "content": kept} if kept else None


def _thoughts(reply: Reply, thinking: Json, signer: Signer) -> tuple[list[Json], list[Json]]:
    """The thought that opens a reply, and its note. `display` says which of them have text."""
    if thinking.get("type", "disabled") == "disabled":
        return [], []
    display = thinking.get("display", "summarized")
    opening = signer.thought(reply.reasoning if display == "summarized" else "")
    note = "" if display == "omitted" else reply.note
    return [opening], [signer.thought(note)] if reply.note else []


def _message(reply: Reply, model: str, opening: list[Json], notes: list[Json]) -> Json:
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
        "content": [*opening, *texts, *notes, *calls] if calls else [*opening, *notes, *texts],
        "stop_reason": reply.stop_reason or ("tool_use" if calls else "end_turn"),
        "usage": {"input_tokens": reply.input_tokens, "output_tokens": 100, **reply.usage},
    }


def _streamed(reply: Reply, whole: Json) -> Iterator[Json]:
    usage = {**whole["usage"], "output_tokens": 0}
    begun: Json = {**whole, "content": [], "stop_reason": None, "usage": usage}
    yield {"type": "message_start", "message": begun}
    for index, block in enumerate(whole["content"]):
        empty = block | _AT_THE_START[block["type"]]
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for delta in _deltas(reply, block):
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        if reply.breaks and block["type"] != "thinking":
            yield from [_error(529, "Overloaded")] if reply.breaks == "error" else []
            return
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": whole["stop_reason"]},
        "usage": {"output_tokens": whole["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _deltas(reply: Reply, block: Json) -> Iterator[Json]:
    if block["type"] == "tool_use":
        yield {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    elif block["type"] == "thinking":
        for word in _words(block["thinking"]):
            yield {"type": "thinking_delta", "thinking": word}
        yield {"type": "signature_delta", "signature": block["signature"]}
    else:
        for word in _words(reply.text) if reply.seconds_per_word else [reply.text]:
            time.sleep(reply.seconds_per_word)
            reply.on_word(word)
            yield {"type": "text_delta", "text": word}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+|\s+", text)


def _refused(status: int, text: str) -> Response:
    return Response(status, json.dumps(_error(status, text)).encode())


def _error(status: int, text: str) -> Json:
    return {"type": "error", "error": {"type": _ERRORS.get(status, "api_error"), "message": text}}
