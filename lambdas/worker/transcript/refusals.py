"""Keeping what the model's endpoint has refused from being sent again. No I/O.

Every request holds the whole history, so one bad block would fail every later turn and fork. The
stored transcript is left as it is: only the copy that the CLI resumes from changes.
"""

import re
from typing import Any

from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.lineage import reply_id
from lambdas.worker.model_errors import account_advice

MEDIA = ("image", "document")
# Errors that name another part of the request: a tool's schema, a setting, the model or a thought.
_ELSEWHERE = re.compile(
    r"^(tools|tool_choice|system|max_tokens|thinking|model)\b|model id|inference profile"
    r"|`(redacted_)?thinking`",
    re.I,
)
_WITHHELD = "[Withheld: the model's endpoint refused a request that held this {}.]"


def withholding(history: list[Entry]) -> list[Entry]:
    """A refusal is blamed on the media sent since the last reply, or with none, on the text.

    If the next request is refused too, the blame falls on that text and on all earlier media.
    """
    kept = list(history)
    suspects: list[int] = []
    again = False
    for index, entry in enumerate(history):
        if _is_refusal(entry):
            text_too = again or not any(_has_media(blocks(kept[each])) for each in suspects)
            for each in range(index) if again else suspects:
                kept[each] = _without(kept[each], text=text_too and each in suspects)
            again = True
        elif entry.get("type") == "user" and not entry.get("isCompactSummary"):
            suspects.append(index)
        elif reply_id(entry) and entry["message"].get("model") != "<synthetic>":
            suspects, again = [], False
    return kept


def _is_refusal(entry: Entry) -> bool:
    if entry.get("apiErrorStatus") not in (400, 413, 422):
        return False
    message = entry.get("apiErrorParams", {}).get("server_message", "")
    blameless = _ELSEWHERE.search(message) or account_advice(message)
    return entry.get("error") in ("unknown", "invalid_request") and not blameless


def _has_media(content: list[dict[str, Any]]) -> bool:
    return any(block.get("type") in MEDIA or _has_media(_inner(block)) for block in content)


def _without(entry: Entry, *, text: bool) -> Entry:
    def cleaned(block: dict[str, Any]) -> dict[str, Any]:
        kind = block.get("type")
        if kind == "tool_result":
            return {**block, "content": [cleaned(each) for each in _inner(block)]}
        if kind in MEDIA or (text and kind == "text"):
            return {"type": "text", "text": _WITHHELD.format(kind)}
        return block

    content = blocks(entry)
    if entry.get("type") != "user" or not (text or _has_media(content)):
        return entry
    return {**entry, "message": {**entry["message"], "content": list(map(cleaned, content))}}


def _inner(block: dict[str, Any]) -> list[dict[str, Any]]:
    return blocks({"message": block}) if block.get("type") == "tool_result" else []
