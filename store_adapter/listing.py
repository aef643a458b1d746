"""Listing a project's sessions: all of them consistently, or a page of the newest."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

from .backend import Backend
from .errors import InvalidInputError
from .heads import Head
from .items import to_wire
from .keys import PART, Address, project_partition
from .schema import RECENT_INDEX


@dataclass(frozen=True)
class SessionInfo:
    """Times are epoch milliseconds. `summary` is the data of the SDK's summary fold."""

    session_id: str
    mtime: int
    active_at: int
    expires_at: int | None
    summary: dict[str, Any]

    @classmethod
    def of(cls, backend: Backend, head: Head) -> Self:
        expires_at = head.expires_at and head.expires_at * 1000
        session_id, summary = head.session_id(backend), head.summary(backend)
        return cls(session_id, head.mtime, head.listed_at, expires_at, summary)


@dataclass(frozen=True)
class SessionPage:
    items: list[SessionInfo]
    cursor: str | None


def with_transcripts(backend: Backend, namespace: str, project: str) -> list[Head]:
    now = backend.clock()
    found = backend.query(project_partition(namespace, project))
    parsed = (Head.parse(Address(namespace, project, item["sk"]), item) for item in found)
    return [head for head in parsed if head.chunks and head.visible(now)]


def recent(
    backend: Backend, namespace: str, project: str, limit: int, cursor: str | None
) -> SessionPage:
    """The index gives the order; the heads themselves say what still exists."""
    if limit < 1:
        raise InvalidInputError("The limit must be 1 or more.")
    partition = project_partition(namespace, project)
    options: dict[str, Any] = {"IndexName": RECENT_INDEX, "Limit": limit + 1}
    if cursor is not None:
        match = re.fullmatch(rf"([0-9]{{1,16}})~({PART})", cursor)
        if not match:
            raise InvalidInputError("The cursor is not one that this listing returned.")
        start = {"pk": partition, "sk": match[2], "listed_at": int(match[1])}
        options["ExclusiveStartKey"] = to_wire(start)
    index = backend.query(partition, ConsistentRead=False, ScanIndexForward=False, **options)
    keys = list(islice(index, limit + 1))
    page = keys[:limit]
    names = dict.fromkeys(key["sk"] for key in page)
    found = {
        item["sk"]: Head.parse(Address(namespace, project, item["sk"]), item)
        for item in backend.get_many({"pk": partition, "sk": name} for name in names)
    }
    live = [found[name] for name in names if name in found and found[name].visible(backend.clock())]
    return SessionPage(
        items=[SessionInfo.of(backend, head) for head in live],
        cursor=f"{page[-1]['listed_at']}~{page[-1]['sk']}" if len(keys) > limit else None,
    )
