"""Reading the CLI's transcript entries. An imported one may hold anything."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from lambdas.turns.transcript import marks

Entry = dict[str, Any]
Block = dict[str, Any]
RESULT_CHARACTERS = 8000


class Result(NamedTuple):
    block: Block
    entry: Entry


def blocks(entry: Entry, kind: str | None = None) -> list[Block]:
    """The content blocks of a message, or those of one kind. Any other entry has none."""
    message = entry.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    listed = content if isinstance(content, list) else []
    return [it for it in listed if isinstance(it, dict) and kind in (None, it.get("type"))]


def calls_in(entries: Iterable[Entry]) -> dict[str, Block]:
    return {it["id"]: it for entry in entries for it in blocks(entry, "tool_use")}


def results_in(entries: Iterable[Entry]) -> dict[str, Result]:
    """By the id of the call that each one answers."""
    return {
        it.get("tool_use_id", ""): Result(it, entry)
        for entry in entries
        for it in blocks(entry, "tool_result")
    }


def text_in(content: object) -> str:
    """A result's content as one text. Its media are named."""
    parts = blocks({"message": {"content": content}})
    return "\n".join(str(part.get("text", f"[{part.get('type')}]")) for part in parts)


def result_data(content: object, is_error: object) -> dict[str, Any]:
    """What a `tool_result` event says of a result."""
    text = marks.without_hook_prefix(text_in(content)) if is_error else text_in(content)
    truncated = len(text) > RESULT_CHARACTERS
    return {"is_error": bool(is_error), "text": text[:RESULT_CHARACTERS], "truncated": truncated}
