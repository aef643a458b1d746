"""Lets a call be stored before the CLI has mirrored it. No I/O.

The CLI streams each message at once, and mirrors its entry up to 100 ms later. So the worker
stores a short copy of those messages, and runs the call. The copy counts only if a crash keeps
the CLI's own entries from following.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

from claude_agent_sdk import (
    AssistantMessage,
    Message,
    StreamEvent,
    SystemMessage,
    TextBlock,
    ThinkingBlock,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from lambdas.authoring.permissions import FILE_TOOLS
from lambdas.runtime.times import timestamp
from lambdas.turns.transcript import marks
from lambdas.turns.transcript.ahead import drop_through
from lambdas.turns.transcript.entries import Entry, blocks, calls_in, results_in
from lambdas.turns.transcript.lineage import is_chained

# The copy stays in the transcript. A model takes far longer to write this much than a wait would.
MAX_BYTES = 8000


class Unmirrored:
    """The main agent's messages that the CLI has streamed and not yet mirrored, as entries.

    Attributes:
        calls: Those whose reply has ended. Until then, its cost is unknown.
        annotated: The calls at which a hook has told the model something that may not be mirrored
            yet. The stream does not show it, so a copy would keep what the model did and lose why.
    """

    def __init__(self) -> None:
        self._entries: dict[str, Entry | None] = {}  # None if only the CLI's entry will do
        self._mirrored: set[str] = set()
        self._copied: set[str] = set()
        self._reply: list[Entry] = []
        self._mirrored_reply: object = None
        self._mirrored_results: set[str] = set()
        self.calls: dict[str, dict[str, Any]] = {}
        self.results: set[str] = set()
        self.annotated: set[str] = set()

    def note_streamed(self, message: Message) -> list[Entry]:
        """Gives the entries of the reply that this message ends, if it ends one."""
        match message:
            case StreamEvent(parent_tool_use_id=None, event={"type": "message_start"}):
                self._reply = []
            case StreamEvent(parent_tool_use_id=None, event={"delta": {"stop_reason": str(why)}}):
                counts = {name: it for name, it in message.event.get("usage", {}).items() if it}
                for said in (entry["message"] for entry in self._reply):
                    said.update(stop_reason=why, usage=said["usage"] | counts)
                self.calls |= calls_in(self._reply)
                return self._reply
            case AssistantMessage(content=[ThinkingBlock()]):
                pass  # the model can go on without it
            case AssistantMessage(parent_tool_use_id=None):
                if entry := _reply_entry(message):
                    self._reply.append(entry)
                self._add(message.uuid, entry)
            case UserMessage(parent_tool_use_id=None, content=[ToolResultBlock() as result]):
                self.results.add(result.tool_use_id)
                tool = self.calls.get(result.tool_use_id, {}).get("name", "")
                self._add(message.uuid, _result_entry(result) if _only_answers(tool) else None)
            case UserMessage(parent_tool_use_id=None):
                self._add(message.uuid, None)
            case SystemMessage(subtype="compact_boundary"):
                self._add(message.data.get("uuid"), None)
        return []

    def note_mirrored(self, entries: Iterable[Entry]) -> None:
        for entry in filter(is_chained, entries):
            self._mirrored.add(entry["uuid"])
            drop_through(self._entries, entry["uuid"])
            self._mirrored_results.update(results_in([entry]))
            if entry["type"] == "assistant" and entry["message"].get("id") != self._mirrored_reply:
                self._mirrored_reply = entry["message"].get("id")
                self.annotated -= self._mirrored_results  # a reply follows all that it answers

    def copy(self, prepared: Callable[[Entry], Entry]) -> Entry | None:
        """The entry to store for all that is not stored yet. None if the mirror is needed."""
        due = {uuid: it for uuid, it in self._entries.items() if uuid not in self._copied}
        entries = [prepared({**it, "uuid": uuid}) for uuid, it in due.items() if it]
        if self.annotated or len(entries) < len(due) or len(json.dumps(entries)) > MAX_BYTES:
            return None
        self._copied.update(due)
        return {"type": marks.AHEAD, "entries": entries}

    def has_copied(self, entries: list[Entry]) -> bool:
        """Whether a crash would cost these entries nothing but a thought and bookkeeping."""
        messages = [it for it in entries if blocks(it) != blocks(it, "thinking")]
        return bool(messages) and all(it.get("uuid") in self._copied for it in messages)

    def _add(self, uuid: object, entry: Entry | None) -> None:
        if uuid not in self._mirrored:
            self._entries[str(uuid)] = entry if uuid else None


def _only_answers(tool: str) -> bool:
    """The result of any other, such as `Skill`, has more in its entry than the stream shows."""
    return tool in (*FILE_TOOLS, "Bash") or tool.startswith("mcp__")


def _reply_entry(message: AssistantMessage) -> Entry | None:
    match message:
        case AssistantMessage(error=None, content=[TextBlock(text=text)]):
            block: dict[str, Any] = {"type": "text", "text": text}
        case AssistantMessage(error=None, content=[ToolUseBlock(id=id, name=name, input=input)]):
            block = {"type": "tool_use", "id": id, "name": name, "input": input}
        case _:
            return None
    known = {"id": message.message_id, "model": message.model, "usage": message.usage or {}}
    return _entry("assistant", block, type="message", **known)


def _result_entry(result: ToolResultBlock) -> Entry:
    given = {name: it for name, it in vars(result).items() if it is not None}
    return _entry("user", {"type": "tool_result", **given})


def _entry(role: str, block: dict[str, Any], **fields: Any) -> Entry:
    message = {"role": role, "content": [block], **fields}
    return {"type": role, "isSidechain": False, "timestamp": timestamp(), "message": message}
