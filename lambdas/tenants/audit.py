"""A tenant's audit trail: who did what, kept outside every session and its tenant's reach.

The items lie in order of time. One that names a session also has an empty item under that session,
so that a session's trail is found without reading the tenant's.
"""

import hashlib
import hmac
import json
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple, Self

from pydantic import Field

from lambdas.runtime import dynamodb
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import table
from lambdas.runtime.times import epoch
from lambdas.tenants.kind import Json, Kind, Listed, Partition
from lambdas.turns.models import EVERYONE, Model
from lambdas.turns.queue import RefusedError
from store_adapter import encode, random_id
from store_adapter.keys import RANDOM_ID

Action = Literal[
    "decision",
    "cancel",
    "rewind",
    "share",
    "deletion",
    "restore",
    "redaction",
    "erasure",
    "backup",
    "export",
    "budget",
    "secret",
    "connection",
    "schedule",
    "refusal",
]

TRAIL = Partition("#audit/{}", {"janitor": "PutItem"})
_RATES = Partition("#rates/{}")
_TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z"
ITEM_ID = f"{_TIME}/{RANDOM_ID}"
TOKEN = "token:"
"""What a principal starts with, if it is a token's subject."""
_ITEMS, _KEY = "at/", "key"
_PSEUDONYM = r"erased-[0-9a-f]{16}"
_MAX_RESTORED_BYTES = 64 * 1024
_DAY_SECONDS = 24 * 3600


class AuditItem(Model):
    """Something that a caller did, or was refused. It holds names and ids, and no content."""

    at: str
    action: Action
    outcome: str = Field(description="What came of it. docs/audit.md lists each action's.")
    user: str | None = Field(description="In whose name it was done. Staff can name anyone.")
    role: Literal["user", "operator", "staff"]
    principal: str | None = Field(description="The signer's ARN, or `token:` and the subject.")
    session_id: str | None = None
    turn_id: str | None = None
    tool: str | None = None
    digest: str | None = Field(default=None, description="SHA-256 of the input that was allowed.")
    target: str | None = Field(default=None, description="What else it was done to.")
    people: list[str] = Field(default=[], description="The users that it was done to, or for.")
    correlation_id: str = Field(description="The request's, as the logs have it.")
    restored: bool = Field(default=False, description="It came from a backup, so staff wrote it.")

    def renamed(self, new: Callable[[str], str]) -> Self:
        """An ARN stays: it is the team's own, and no user's."""
        principal = self.principal or ""
        subject = principal.removeprefix(TOKEN)
        return self.but(
            user=self.user and new(self.user),
            principal=self.principal if subject == principal else TOKEN + new(subject),
            people=list(map(new, self.people)),
        )


class Rate(NamedTuple):
    """At most `items` with this `name` in each period of `seconds`."""

    name: str
    items: int
    seconds: int


def add(tenant: str, item: AuditItem, rate: Rate | None = None, retry_seconds: float = 5) -> None:
    actions = _puts(tenant, f"{item.at}/{random_id()}", item)
    if rate:
        period = int(time.time() // rate.seconds)
        key, end = _RATES.key(f"{rate.name}/{period}", tenant), (period + 1) * rate.seconds
        counted, room = (
            "ADD seen :one SET expires_at = :end",
            "attribute_not_exists(pk) OR seen < :n",
        )
        actions.append(dynamodb.update(key, counted, room, one=1, end=end, n=rate.items))
    table(retry_seconds=retry_seconds).transact(*actions)


def newest_first(
    tenant: str, session_id: str | None, first: date, last: date, before: str | None, wanted: int
) -> Iterator[tuple[str, AuditItem]]:
    """The items of those days whose id is less than `before`, each with its id.

    It reads about `wanted` at a time.
    """
    prefix, store = _ITEMS if session_id is None else _index(session_id), table(retry_seconds=5)
    low, high = f"{prefix}{first}", prefix + min(f"{last}~", before or "~")
    if low > high:
        return
    size = wanted + 1  # the range takes in `before` itself
    found = store.query_range(TRAIL.of(tenant), low, high, ScanIndexForward=False, Limit=size)
    while rows := list(islice(found, size)):
        if session_id is not None:
            keys = (TRAIL.key(_ITEMS + it["sk"].removeprefix(prefix), tenant) for it in rows)
            rows = sorted(store.get_many(keys), key=lambda it: it["sk"], reverse=True)
        yield from (it for it in map(_parsed, filter(_is_live, rows)) if it[0] != before)


def _index(session_id: str) -> str:
    return f"session/{encode(session_id)}/"


def _puts(tenant: str, item_id: str, item: AuditItem) -> list[dynamodb.Action]:
    days = Limits.read().audit_days
    expiry = {"expires_at": int(epoch(item.at) + days * _DAY_SECONDS)} if days else {}
    row = {**TRAIL.key(_ITEMS + item_id, tenant), "content": _text(item), **expiry}
    puts = [dynamodb.put(row, "attribute_not_exists(pk)")]
    if item.session_id:
        puts.append(
            dynamodb.put({**TRAIL.key(_index(item.session_id) + item_id, tenant), **expiry})
        )
    return puts


def _text(item: AuditItem) -> str:
    return json.dumps(item.model_dump(exclude_defaults=True))


def _parsed(row: Json) -> tuple[str, AuditItem]:
    return row["sk"].removeprefix(_ITEMS), AuditItem(**json.loads(row["content"]))


def _is_live(row: Json) -> bool:
    """DynamoDB takes days to remove what has expired."""
    return "expires_at" not in row or row["expires_at"] > time.time()


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    for item_id, item in map(
        _parsed, filter(_is_live, TRAIL.query(table(), tenant, _ITEMS, after))
    ):
        if user in (None, item.user):
            yield item_id, item.model_dump(exclude_defaults=True)


def _restore(tenant: str, item_id: str, data: Json) -> None:
    """One that is there stays as it is, even if an erasure has changed it since the backup."""
    with suppress(ValueError):
        item = AuditItem.model_validate(data | {"restored": True})
        fits = len(_text(item)) <= _MAX_RESTORED_BYTES
        if fits and re.fullmatch(ITEM_ID, item_id) and item_id.partition("/")[0] == item.at:
            table().transact(*_puts(tenant, item_id, item))
            return
    raise RefusedError("invalid_request", f"items: {item_id[:100]!r} is not an audit item.")


def _pseudonymise(tenant: str, user: str | None) -> Iterator[None]:
    key = cache(lambda: _key(tenant))

    def new(name: str) -> str:
        if user not in (None, name) or name == EVERYONE or re.fullmatch(_PSEUDONYM, name):
            return name
        return (
            "erased-" + hmac.new(key(), json.dumps(name).encode(), hashlib.sha256).hexdigest()[:16]
        )

    for found in TRAIL.query(table(), tenant, _ITEMS):
        row: Json | None = found
        # Another erasure may be at the same item.
        while row and (item := _parsed(row)[1]) != (renamed := item.renamed(new)):
            put = dynamodb.put(
                row | {"content": _text(renamed)}, "content = :old", old=row["content"]
            )
            changed = table().write(put) is not None
            row = None if changed else table().get(TRAIL.key(row["sk"], tenant))
            yield


def _key(tenant: str) -> bytes:
    """No route and no backup gives it out, so nobody can try names against a pseudonym there."""
    key = TRAIL.key(_KEY, tenant)
    while (row := table().get(key)) is None:
        row = {**key, "secret": f"k{secrets.token_hex(32)}"}
        table().write(dynamodb.put(row, "attribute_not_exists(pk)"))
    return str(row["secret"]).encode()


KIND = Kind(
    name="audit", partitions=(TRAIL, _RATES), listed=_listed, restore=_restore, erase=_pseudonymise
)
