"""A transcript as the messages that a person would read."""

from typing import Any, cast

import anyio

from lambdas.api.schemas import Message
from lambdas.turns.entries import Entry, blocks
from store_adapter import SessionHandle

# Each page of a long transcript would otherwise load all of it again.
_last_loaded: dict[object, list[Entry]] = {}


def entries_of(session: SessionHandle, subpath: str | None = None) -> list[Entry]:
    key = session.version(subpath)
    if key not in _last_loaded:
        _last_loaded.clear()
        _last_loaded[key] = session.load(subpath)
    return _last_loaded[key]


def whole_history(entries: list[Entry]) -> list[Message]:
    """Every message once, in order, without the notes that the CLI writes to itself."""
    messages: list[Message] = []
    previous_id = None
    for entry in entries:
        kind, content = entry.get("type"), blocks(entry)
        if (
            kind not in ("user", "assistant")
            or not content
            or entry.get("isMeta")
            or _filler(entry)
        ):
            continue
        # The CLI stores each block of one model message as an entry of its own.
        message_id = entry["message"].get("id") if kind == "assistant" else None
        if message_id and message_id == previous_id:
            messages[-1].content.extend(content)
        else:
            messages.append(
                Message(
                    type="compaction" if entry.get("isCompactSummary") else kind,
                    uuid=_text(entry.get("uuid")),
                    created_at=_text(entry.get("timestamp")),
                    content=content,
                )
            )
        previous_id = message_id
    return messages


def context(entries: list[Entry], session_id: str) -> list[Message]:
    """What the agent would see now: the SDK's own chain, from the last compaction on."""
    from claude_agent_sdk import get_session_messages_from_store

    class Loaded:
        async def load(self, _key: object) -> list[Entry]:
            return entries

    chain = anyio.run(get_session_messages_from_store, cast(Any, Loaded()), session_id)
    by_uuid = {_text(entry.get("uuid")): entry for entry in entries}
    return whole_history([by_uuid[message.uuid] for message in chain])


def _filler(entry: Entry) -> bool:
    """What the CLI puts between two user messages after a cut, such as "No response requested"."""
    return entry["message"].get("model") == "<synthetic>" and not entry.get("isApiErrorMessage")


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
