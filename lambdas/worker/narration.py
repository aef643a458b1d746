"""The SDK's messages as events, written in the background so that the CLI never waits."""

from collections.abc import Iterator
from typing import Any

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import (
    AssistantMessage,
    Message,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from lambdas.turns.book import EVENTS_PER_COMMIT, Happening, TurnBook

# Text that arrives within this time of the last write shares one event.
COALESCE_SECONDS = 0.1
# An event shows the start of a tool's result. The transcript has all of it.
RESULT_CHARACTERS = 8000


class Narrator:
    def __init__(self, book: TurnBook, turn_id: str) -> None:
        self._book = book
        self._turn_id = turn_id
        self._unwritten: list[Happening] = []
        self._news = anyio.Event()

    def hear(self, message: Message) -> None:
        for happening in happenings(message):
            self.tell(happening)

    def tell(self, happening: Happening) -> None:
        if (
            happening.type == "text_delta"
            and self._unwritten[-1:]
            and self._unwritten[-1].type == "text_delta"
        ):
            self._unwritten[-1].data["text"] += happening.data["text"]
        else:
            self._unwritten.append(happening)
        self._news.set()

    async def run(self) -> None:
        while True:
            await self._news.wait()
            self._news = anyio.Event()
            await self.flush()
            await anyio.sleep(COALESCE_SECONDS)

    async def flush(self) -> None:
        while self._unwritten:
            batch = self._unwritten[:EVENTS_PER_COMMIT]
            del self._unwritten[:EVENTS_PER_COMMIT]
            with anyio.CancelScope(shield=True):
                await run_sync(self._book.publish, self._turn_id, batch)


def happenings(message: Message) -> Iterator[Happening]:
    match message:
        case StreamEvent(
            event={"delta": {"type": "text_delta", "text": text}}, parent_tool_use_id=None
        ):
            yield Happening("text_delta", {"text": text})
        case SystemMessage(subtype="compact_boundary"):
            yield Happening("compaction", {})
        case AssistantMessage(error=None) | UserMessage() if isinstance(message.content, list):
            parent = {"parent_tool_use_id": message.parent_tool_use_id}
            for block in message.content:
                match block:
                    case TextBlock() if isinstance(message, AssistantMessage):
                        yield Happening("message", {"text": block.text, **parent})
                    case ToolUseBlock():
                        call = {"tool_use_id": block.id, "name": block.name, "input": block.input}
                        yield Happening("tool_call", {**call, **parent})
                    case ToolResultBlock():
                        yield Happening("tool_result", {**_result(block), **parent})


def _result(block: ToolResultBlock) -> dict[str, Any]:
    text = block.content or ""
    if not isinstance(text, str):
        text = "\n".join(part.get("text", f"[{part.get('type')}]") for part in text)
    return {
        "tool_use_id": block.tool_use_id,
        "is_error": bool(block.is_error),
        "text": text[:RESULT_CHARACTERS],
        "truncated": len(text) > RESULT_CHARACTERS,
    }
