"""A session's title and tag, which live in its transcript as the SDK writes them."""

import uuid

from lambdas.api.schemas import SessionView
from lambdas.turns.entries import Entry
from lambdas.turns.models import timestamp
from store_adapter import SessionInfo

_ENTRIES = {"title": ("custom-title", "customTitle"), "tag": ("tag", "tag")}


def label_entries(session_id: str, labels: dict[str, str | None]) -> list[Entry]:
    return [
        {
            "type": _ENTRIES[name][0],
            _ENTRIES[name][1]: (value or "").strip(),
            "sessionId": session_id,
            "uuid": str(uuid.uuid4()),
            "timestamp": timestamp(),
        }
        for name, value in labels.items()
    ]


def view_of(info: SessionInfo) -> SessionView:
    def short(name: str) -> str | None:
        return str(info.summary.get(name) or "")[:500] or None

    return SessionView(
        session_id=info.session_id,
        title=short("custom_title") or short("ai_title"),
        tag=short("tag"),
        first_prompt=short("first_prompt"),
        updated_at=timestamp(max(info.mtime, info.active_at) / 1000),
        expires_at=timestamp(info.expires_at / 1000) if info.expires_at else None,
    )
