"""A tenant's outbox: notices of turns that ended or wait, from their commit until they are sent.

A notice is written in the transaction of the change that it reports, so no crash falls between
them. It lies outside the session, so that deleting the session at once does not lose it.
"""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field

from lambdas.runtime import dynamodb
from lambdas.runtime.json_text import to_json
from lambdas.runtime.settings import DEFAULT_AGENT
from lambdas.runtime.stores import table
from lambdas.runtime.times import timestamp
from lambdas.tenants.kind import Partition, transient
from lambdas.turns.layout import TURN_ID, Move
from lambdas.turns.models import MAX_KEY_CHARACTERS, MAX_TURN_METADATA_BYTES, Ledger, Model
from store_adapter import Encoded, encode, random_id
from store_adapter.keys import RANDOM_ID

_PREFIX = "notice/"
STREAM_FILTER = {
    "eventName": ["INSERT"],
    "dynamodb": {"Keys": {"sk": {"S": [{"prefix": _PREFIX}]}}},
}
OUTBOX = Partition("{}/#outbox", {"notifier": "Query DeleteItem"})
SET_ASIDE = Partition("#unsendable", {"notifier": "PutItem"})
"""Keeps, for 14 days, the notices that can never be sent."""
KIND = transient("notices", OUTBOX, SET_ASIDE)
_KEPT_SECONDS = 14 * 24 * 3600
_MAX_CHARACTERS = 90_000
# Escaped, a character takes up to 12 bytes. Ten events with three such names, a key and metadata
# fit in one request.
_MAX_NAME_CHARACTERS = 512
_SESSION_ID = r"^[0-9a-fA-F-]{36}$"


class Notification(Model):
    """`id` is the same each time that it is sent."""

    id: str
    type: str
    timestamp: str
    data: dict[str, Any]


def _sendable(metadata: dict[str, Any]) -> dict[str, Any]:
    if (
        len(json.dumps(metadata, separators=(",", ":"), allow_nan=False))
        > 3 * MAX_TURN_METADATA_BYTES
    ):
        raise ValueError("The metadata is too large.")
    return metadata


class _Notice(Model):
    tenant: str
    session_id: str = Field(pattern=_SESSION_ID)
    agent: str | None
    user: str | None
    at: float = Field(gt=0, lt=2**33)
    turns: dict[
        Annotated[str, Field(pattern=f"^{TURN_ID}$")],
        Literal["completed", "failed", "cancelled", "waiting"],
    ]
    key: str | None = Field(default=None, max_length=MAX_KEY_CHARACTERS)
    metadata: dict[str, Annotated[dict[str, Any], AfterValidator(_sendable)]] = Field(default={})


class FollowUpRequest(Model):
    """Asks the scheduler function to read a follow-up's record. It travels as a notice does."""

    tenant: str
    session_id: str = Field(pattern=_SESSION_ID)
    schedule_id: str = Field(pattern=f"^{RANDOM_ID}$")

    def action(self) -> dynamodb.Action:
        return _put(self.tenant, time.time(), follow_up=json.dumps(self.model_dump()))


T = TypeVar("T", _Notice, FollowUpRequest)


def actions(
    tenant: str, session_id: str, ledger: Ledger, moves: Sequence[Move]
) -> list[dynamodb.Action]:
    """What joins the transaction of a change: one put, if it ended or paused any turn."""
    turns = {
        after.turn_id: after.status.value
        for before, after in moves
        if after.status.at_rest and (before is None or before.status != after.status)
    }
    if not turns:
        return []
    owner = {"tenant": tenant, "session_id": session_id, "agent": ledger.agent, "user": ledger.user}
    at = time.time()
    metadata = {it.turn_id: it.metadata for _, it in moves if it.metadata and it.turn_id in turns}
    text = to_json({**owner, "at": at, "turns": turns, "key": ledger.key, "metadata": metadata})
    return [_put(tenant, at, notice=text)]


def parse(item: dict[str, Any]) -> list[Notification] | FollowUpRequest:
    """Raises ValueError if it can never be sent."""
    if "follow_up" in item:
        return _parsed(FollowUpRequest, item, "follow_up")
    key, notice = f"{item['pk']} {item['sk']}", _parsed(_Notice, item, "notice")
    names = (notice.tenant, notice.agent, notice.user)
    if any(len(name or "") > _MAX_NAME_CHARACTERS for name in names):
        raise ValueError(f"A name in the notice has more than {_MAX_NAME_CHARACTERS} characters.")
    return [
        Notification(
            # The key holds the namespace, so no tenant can take the id of another's notification.
            id="msg_" + hashlib.sha256(f"{key} {turn_id}".encode()).hexdigest()[:32],
            type=f"turn.{status}",
            timestamp=timestamp(notice.at),
            data={
                "tenant": notice.tenant,
                "session_id": notice.session_id,
                "turn_id": turn_id,
                "agent": notice.agent or DEFAULT_AGENT,
                "user": notice.user,
                "key": notice.key,
                "metadata": notice.metadata.get(turn_id, {}),
            },
        )
        for turn_id, status in notice.turns.items()
    ]


def is_notice(record: dict[str, Any]) -> bool:
    """Whether a record of the table's stream is for a new notice."""
    key = record["dynamodb"]["Keys"]["pk"]["S"]
    return bool(
        record["eventName"] == "INSERT" and key == OUTBOX.of(Encoded(key.partition("/")[0]))
    )


def unsent(outbox: str) -> Iterator[dict[str, Any]]:
    """All of it, oldest first: that takes in whatever a long outage let the stream forget."""
    return table().query(outbox)


def set_aside(item: dict[str, Any], cause: str) -> None:
    copy = {
        **SET_ASIDE.key(f"{item['pk']}/{encode(item['sk'])}"),
        "notice": str(item.get("notice") or item.get("follow_up"))[:_MAX_CHARACTERS],
        "cause": cause,
        "expires_at": int(time.time()) + _KEPT_SECONDS,
    }
    table().write(dynamodb.put(copy))


def remove(item: dict[str, Any]) -> None:
    table().write(dynamodb.delete({"pk": item["pk"], "sk": item["sk"]}))


def _put(tenant: str, at: float, **content: str) -> dynamodb.Action:
    key = OUTBOX.key(f"{_PREFIX}{timestamp(at)}/{random_id()}", tenant)
    return dynamodb.put(key | content)


def _parsed(kind: type[T], item: dict[str, Any], attribute: str) -> T:
    """A tenant's credentials can write to its outbox, so nothing in it is trusted."""
    if len(text := str(item.get(attribute))) > _MAX_CHARACTERS:
        raise ValueError("The notice is too large.")
    try:
        parsed = kind.model_validate(json.loads(text))
    except (ValueError, RecursionError):  # its message could quote the notice
        raise ValueError("The notice is malformed.") from None
    if item["pk"] != OUTBOX.of(parsed.tenant):
        raise ValueError("The notice names another tenant.")
    return parsed
