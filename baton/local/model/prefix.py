"""A request's prefix as the model reads it, and the signatures that bind a thought to it.

The prefix is the tools, then the system prompt, then the messages.
"""

import hashlib
import json
from collections.abc import Iterator
from typing import Any, NamedTuple

Json = dict[str, Any]

_SCRIPTED = "scripted"
# The CLI sends this as its first system block. The API reads it as a header, not as a prompt.
_BILLING_HEADER = "x-anthropic-billing-header:"
_INVALID = "Invalid `signature` in `thinking` block"
_REBOUND = (
    "The block is bound to a different conversation. Remove the block, or set"
    ' `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)


class _Signature(NamedTuple):
    """Digests of a thought and of its past. With no key or state, it survives a restart."""

    tools: str
    system: str
    messages: str
    previous_thought: str
    text: str

    def __str__(self) -> str:
        return ".".join((_SCRIPTED, *self))

    @classmethod
    def of(cls, block: Json) -> "_Signature | None":
        """None unless the block is a thought that a scripted model signed."""
        mark, *digests = block.get("signature", "").split(".")
        return cls(*digests) if mark == _SCRIPTED and len(digests) == len(cls._fields) else None


class Signer:
    """Checks the thoughts in a request, and then signs those of its reply."""

    def __init__(self, request: Json) -> None:
        self._tools, self._system = _digest(_tools(request)), _digest(_system(request))
        self._messages = self._previous_thought = ""
        self.error: str | None = None
        """The API's message about the first thought that is not valid, if there is one."""
        for place, message in enumerate(request["messages"]):
            blocks = blocks_of(message)
            for index, block in enumerate(blocks):
                if fault := self._check(block):
                    self.error = self.error or f"messages.{place}.content.{index}: {fault}"
            # Earlier thoughts are not part of the past: the oldest ones may be left out.
            for block in blocks:
                if block["type"] != "thinking":
                    self._messages = _digest([self._messages, message["role"], block])

    def thought(self, text: str) -> Json:
        signature = self._expected(text)
        self._previous_thought = _digest(signature)
        return {"type": "thinking", "thinking": text, "signature": str(signature)}

    def _expected(self, text: str) -> _Signature:
        past = self._tools, self._system, self._messages, self._previous_thought
        return _Signature(*past, _digest(text))

    def _check(self, block: Json) -> str | None:
        if (signed := _Signature.of(block)) is None:  # a real model's thought cannot be checked
            return None
        expected = self._expected(block["thinking"])
        if not self._previous_thought:
            expected = expected._replace(previous_thought=signed.previous_thought)
        self._previous_thought = _digest(signed)
        if signed.text != expected.text:
            return _INVALID
        changed = [
            name for name in signed._fields if getattr(signed, name) != getattr(expected, name)
        ]
        return f"{_INVALID}. {_REBOUND} What changed: {', '.join(changed)}." if changed else None


def blocks_of(holder: Json, field: str = "content") -> list[Json]:
    """The content of a message or a tool result, where a string is short for one text block."""
    content = holder.get(field) or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def is_unscripted_thought(block: Json) -> bool:
    """Whether this is an empty thought that the server added to a script's reply."""
    return _Signature.of(block) is not None and not block["thinking"]


def _tools(request: Json) -> list[Json]:
    return [tool for tool in request.get("tools", []) if not tool.get("defer_loading")]


def _system(request: Json) -> list[Json]:
    return [it for it in blocks_of(request, "system") if not it["text"].startswith(_BILLING_HEADER)]


def prefix_blocks(request: Json) -> Iterator[tuple[str, Json]]:
    yield from (("tools", tool) for tool in _tools(request))
    yield from (("system prompt", block) for block in _system(request))
    for message in request["messages"]:
        yield from ((message["role"], block) for block in blocks_of(message))


def encoded(value: object) -> bytes:
    return json.dumps(_canonical(value), sort_keys=True).encode()


def _canonical(value: object) -> object:
    """Leaves out what the model never reads: cache marks, and how a result is spelled."""
    if isinstance(value, list):
        return [_canonical(each) for each in value]
    if not isinstance(value, dict):
        return value
    block = {name: each for name, each in value.items() if name != "cache_control"}
    if block.get("type") == "tool_result":
        block |= {"content": _canonical(blocks_of(block)), "is_error": bool(block.get("is_error"))}
    return block


def _digest(value: object) -> str:
    return hashlib.sha256(encoded(value)).hexdigest()[:12]
