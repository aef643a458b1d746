"""How far a turn got, read from the transcript alone. No I/O."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from lambdas.turns.entries import Entry, blocks
from lambdas.turns.models import timestamp

_PROMPTS = uuid.UUID("6f1f6f0e-5a0c-4c59-9d0b-0b5f2f3b8a11")


@dataclass(frozen=True)
class Progress:
    """With a prompt stored but neither a deferred call nor an answer, the turn was cut off."""

    prompt_stored: bool
    deferred_call: str | None = None
    answer: str | None = None
    structured_output: Any = None


def prompt_uuid(turn_id: str) -> str:
    return str(uuid.uuid5(_PROMPTS, turn_id))


def progress_of(history: list[Entry], turn_id: str, *, structured: bool) -> Progress:
    prompt = prompt_uuid(turn_id)
    start = next((i for i, entry in enumerate(history) if entry.get("uuid") == prompt), None)
    if start is None:
        return Progress(prompt_stored=False)
    since = history[start:]
    if call := deferred_call(since):
        return Progress(prompt_stored=True, deferred_call=call)
    if structured:
        outputs = _attachments(since, "structured_output")
        if not outputs:
            return Progress(prompt_stored=True)
        data = outputs[-1]["data"]
        return Progress(prompt_stored=True, answer=json.dumps(data), structured_output=data)
    last = [entry for entry in since if entry.get("type") in ("user", "assistant")][-1]
    texts = [block["text"] for block in blocks(last) if block.get("type") == "text"]
    finished = texts and last["message"].get("stop_reason") == "end_turn"
    return Progress(prompt_stored=True, answer="".join(texts) if finished else None)


def deferred_call(history: list[Entry]) -> str | None:
    """The call that the CLI will ask about again as soon as it resumes."""
    answered = {block.get("tool_use_id") for entry in history for block in blocks(entry)}
    deferred = [each.get("toolUseID") for each in _attachments(history, "hook_deferred_tool")]
    return deferred[-1] if deferred and deferred[-1] not in answered else None


def denial(history: list[Entry], session_id: str) -> list[Entry]:
    """The entry that refuses a deferred call whose turn is over, without asking the model."""
    call = deferred_call(history)
    if call is None:
        return []
    parent = next(entry for entry in reversed(history) if "parentUuid" in entry)
    result = {
        "type": "tool_result",
        "tool_use_id": call,
        "is_error": True,
        "content": "This call was denied because its turn was stopped.",
    }
    entry = {
        "type": "user",
        "uuid": str(uuid.uuid5(_PROMPTS, call)),
        "parentUuid": parent["uuid"],
        "sessionId": session_id,
        "isSidechain": False,
        "timestamp": timestamp(),
        "message": {"role": "user", "content": [result]},
    }
    return [entry]


def cost_reset(history: list[Entry]) -> list[Entry]:
    """The CLI counts cost on from the last total in its transcript. Each run must start at zero."""
    last = next((entry for entry in reversed(history) if entry.get("type") == "cost-state"), None)
    if last is None or not last.get("modelUsage"):
        return []
    return [{**last, "totalCostUSD": 0, "modelUsage": {}}]


def _attachments(history: list[Entry], kind: str) -> list[Entry]:
    found = (entry.get("attachment") for entry in history)
    return [each for each in found if isinstance(each, dict) and each.get("type") == kind]
