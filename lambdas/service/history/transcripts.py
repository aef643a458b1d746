"""A transcript as the messages that a person would read."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, cast

import anyio
from pydantic import Field

from lambdas.service.files import kept
from lambdas.turns.changed_files import named_in
from lambdas.turns.models import Model
from lambdas.turns.transcript import marks, steering
from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.imported import original
from lambdas.turns.transcript.lineage import abandoned, interjections, is_chained, parents, reply_id
from store_adapter import SessionHandle

T = TypeVar("T")
Speaker = Literal["user", "assistant", "compaction"]
Block = dict[str, Any]
TurnIds = Callable[[], Iterable[str]]
"""Reads the ids of the session's turns. Only a transcript without `marks.TURN` needs them."""

_INTERRUPTIONS = (["[Request interrupted by user]"], ["[Request interrupted by user for tool use]"])
_FROM_THE_MAIN_AGENT = re.compile(
    r"The coordinator sent a message while you were working:\n(.*)\n\nAddress this before [^\n]*",
    re.DOTALL,
)


class Message(Model):
    """`content` is Messages API blocks. A `compaction` holds the summary that took over."""

    type: Speaker
    uuid: str | None
    created_at: str | None
    content: list[Block]
    turn_id: str | None = Field(None, description="In a fork, it may be a turn of the parent.")
    abandoned: bool = Field(False, description="On a branch that the conversation went back from.")
    partial: bool = Field(False, description="A reply that was cut off before its end.")
    stopped: bool = Field(False, description="The last message of a turn that was cancelled.")


def entries_of(session: SessionHandle, subpath: str | None = None) -> list[Entry]:
    return _entries(session, subpath, session.version(subpath))


def listed(
    session: SessionHandle, subpath: str | None, name: str, make: Callable[[list[Entry]], list[T]]
) -> list[T]:
    """What `make` gives for a transcript, kept under `name` until the transcript changes."""
    version = session.version(subpath)
    return kept.listing.get((name, version), lambda: make(_entries(session, subpath, version)))


def _entries(session: SessionHandle, subpath: str | None, version: object) -> list[Entry]:
    return kept.transcript.get(version, lambda: [original(it) for it in session.load(subpath)])


def whole_history(entries: list[Entry], turn_ids: TurnIds = list) -> list[Message]:
    """Every message once, in order, without the notes that the CLI writes to itself."""
    return _Reader(entries, turn_ids).messages(entries, abandoned(entries))


def main_history(entries: list[Entry], turn_ids: TurnIds = list) -> list[Message]:
    """Release 1 stored an old CLI's subagents where it found them, in the main transcript."""
    return whole_history([entry for entry in entries if not entry.get("isSidechain")], turn_ids)


def context(entries: list[Entry], session_id: str, turn_ids: TurnIds = list) -> list[Message]:
    """What the agent would see now: the SDK's own chain, from the last compaction on."""
    from claude_agent_sdk import get_session_messages_from_store

    # The SDK passes over attachments, so it is shown an interjection as the message that it is.
    linked = [
        {**entry, "parentUuid": parent, **({"type": "user"} if interjections(entry) else {})}
        for entry, parent in zip(entries, parents(entries), strict=True)
        if is_chained(entry)
    ]

    class Loaded:
        async def load(self, _key: object) -> list[Entry]:
            return linked

    chain = anyio.run(get_session_messages_from_store, cast(Any, Loaded()), session_id)
    by_uuid = {_text(entry.get("uuid")): entry for entry in entries}
    return _Reader(entries, turn_ids).messages([by_uuid[it.uuid] for it in chain], dead=set())


class _Reader:
    """Turns entries into messages, with what the worker's marks say about them."""

    def __init__(self, entries: list[Entry], turn_ids: TurnIds) -> None:
        self._turns: dict[object, str | None] = {}
        self._stopped: set[object] = set()
        self._edits: dict[str | None, Block] = {}
        unmarked = any(marks.TURN not in it and _may_be_a_prompt(it) for it in entries)
        prompts = {marks.prompt_uuid(it): it for it in (turn_ids() if unmarked else ())}
        turn_id = last_shown = None
        for entry in entries:
            uuid = _text(entry.get("uuid"))
            if entry.get("type") == marks.STOPPED:
                self._stopped.add(last_shown)
                continue
            turn_id = _text(entry.get(marks.TURN)) or prompts.get(uuid or "") or turn_id
            self._turns[uuid] = turn_id
            last_shown = uuid if _visible(entry) else last_shown
            if isinstance(edited := _report(entry).get("input"), dict):
                self._edits |= {_text(it.get("tool_use_id")): edited for it in blocks(entry)}

    def messages(self, entries: list[Entry], dead: set[str]) -> list[Message]:
        messages: list[Message] = []
        previous_id = start = None
        for entry in entries:
            uuid, message_id = _text(entry.get("uuid")), reply_id(entry)
            # A reply has an entry for each block. It is named by the first, even if that is hidden.
            if not (start and message_id and message_id == reply_id(start)):
                start = entry
            parts, steering_turns = _visible(entry), iter(steering.heard(entry))
            for part in parts:
                message = Message(
                    type=part[0],
                    uuid=_text(start.get("uuid")),
                    created_at=_text(start.get("timestamp")),
                    content=[self._shown(block, entry) for block in part[1]],
                    turn_id=next(steering_turns, self._turns[uuid]),
                    abandoned=uuid in dead,
                    partial=entry.get("isAbortedMidStream") is True,
                    stopped=uuid is not None and uuid in self._stopped and part is parts[-1],
                )
                if message_id and message_id == previous_id:
                    first = messages.pop()
                    named = {"uuid": first.uuid, "created_at": first.created_at}
                    message = message.but(**named, content=first.content + message.content)
                messages.append(message)
                previous_id = message_id
        return messages

    def _shown(self, block: Block, entry: Entry) -> Block:
        match block.get("type"):
            case "thinking":
                kind = "reasoning" if entry.get(marks.THINKING) == "reasoning" else "note"
                return {**block, "kind": kind}
            case "tool_use" if (call := _text(block.get("id"))) and call in self._edits:
                return {**block, "input": self._edits[call], "original_input": block.get("input")}
            case "tool_result":
                return _result(block, _report(entry))
        return block


def _result(block: Block, report: Block) -> Block:
    """Without a report, a denial is known by the words that the CLI puts before its reason."""
    shown = block | {name: report[name] for name in ("started_at", "ended_at") if name in report}
    if "files" in report:
        shown |= named_in(report)
    content = block.get("content")
    if block.get("is_error") and isinstance(content, str):
        shown["content"] = marks.without_hook_prefix(content)
    denied = report.get("denied", shown.get("content") != content)
    return shown | {"denied": True} if denied else shown


def _report(entry: Entry) -> Block:
    report = entry.get(marks.CALL)
    return report if isinstance(report, dict) else {}


def _may_be_a_prompt(entry: Entry) -> bool:
    """A prompt's uuid is of version 5, and those that the CLI makes are of version 4."""
    return entry.get("type") == "user" and str(entry.get("uuid"))[14:15] == "5"


def _visible(entry: Entry) -> list[tuple[Speaker, list[Block]]]:
    kind, content = entry.get("type"), [it for it in blocks(entry) if not _is_opaque(it)]
    if kind not in ("user", "assistant") or not content:
        return [("user", prompt) for prompt in interjections(entry)]
    if entry.get("isMeta") and entry.get("origin") == {"kind": "coordinator"}:  # a SendMessage
        sent = _FROM_THE_MAIN_AGENT.fullmatch(str(content[0].get("text")))
        return [("user", [{"type": "text", "text": sent[1]}] if sent else content)]
    if entry.get("isMeta") or _is_filler(entry) or _is_interruption(entry):
        return []
    return [("compaction" if entry.get("isCompactSummary") else kind, content)]


def _is_opaque(block: Block) -> bool:
    """A thought that only the model can read."""
    return block.get("type") in ("thinking", "redacted_thinking") and not block.get("thinking")


def _is_interruption(entry: Entry) -> bool:
    """The CLI notes an interrupt in the user's name. A prompt with those words has a source."""
    said = [block.get("text") for block in blocks(entry)]
    return entry["type"] == "user" and said in _INTERRUPTIONS and "promptSource" not in entry


def _is_filler(entry: Entry) -> bool:
    """What the CLI puts between two user messages after a cut, such as "No response requested"."""
    return entry["message"].get("model") == "<synthetic>" and not entry.get("isApiErrorMessage")


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
