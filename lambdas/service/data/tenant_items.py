"""What a tenant has, as one list for a backup, and restoring the parts that are in no session."""

import json
import re
from collections.abc import Iterator
from itertools import dropwhile
from typing import Any

from pydantic import Field

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import table
from lambdas.service.problems import ProblemError
from lambdas.tenants.inventory import KINDS
from lambdas.turns.models import Model
from store_adapter.keys import PART

# A tenant's keys start with its namespace, or with a word such as "#budget" and then its namespace.
_NAMESPACE = re.compile(rf"(?:#\w+/)?({PART})(?:/.*)?")
_KINDS = {kind.name: kind for kind in KINDS if kind.listed}
_RESTORERS = {kind.name: kind.restore for kind in KINDS if kind.restore}
_KEYS_PER_SCAN = 5000


class Item(Model):
    """`kind`: tenant, audit, sessions, memories, schedules, usage, budget, secrets, connections.

    A session or a memory has only its `id` here. A secret or a connection has only its name.
    """

    kind: str
    id: str
    data: dict[str, Any] = Field(default_factory=dict)


class Tenant(Model):
    namespace: str = Field(description="The tenant's name, as it is written in keys.")


def tenants(cursor: str | None) -> tuple[list[Tenant], str | None]:
    """The tenants in one part of the table, and the cursor of the next part. Nothing lists them."""
    start: Any = {"ExclusiveStartKey": dynamodb.typed(_scan_key(cursor))} if cursor else {}
    keys = table().pages("Scan", ProjectionExpression="pk, sk", Limit=_KEYS_PER_SCAN, **start)
    found, last = set(), None
    for number, key in enumerate(keys, 1):
        found |= {match[1]} if (match := _NAMESPACE.fullmatch(key["pk"])) else set()
        if number == _KEYS_PER_SCAN:
            last = json.dumps([key["pk"], key["sk"]])
            break
    return [Tenant(namespace=each) for each in sorted(found)], last


def listed(tenant: str, user: str | None, cursor: str | None) -> Iterator[tuple[str, Item]]:
    """Each item with the cursor that follows it. With a `user`, only what is that user's."""
    first, _, after = (cursor or "tenant/").partition("/")
    if first not in _KINDS:
        raise _bad_cursor()
    for kind in dropwhile(lambda it: it.name != first, KINDS):
        start = after if kind.name == first else ""
        for item_id, data in kind.listed(tenant, user, start) if kind.listed else ():
            yield f"{kind.name}/{item_id}", Item(kind=kind.name, id=item_id, data=data)


def kinds_of(items: list[Item]) -> set[str]:
    """Raises unless each can be restored."""
    kinds = {it.kind for it in items}
    if unknown := kinds - _RESTORERS.keys():
        raise ProblemError(422, "invalid_request", f"items: No {min(unknown)[:64]!r} is stored.")
    return kinds


def restore(tenant: str, item: Item, *, resume_schedules: bool) -> str | None:
    """Store an item unless its id is taken. Returns the conflict, if what is there differs."""
    paused = {"paused": True} if item.kind == "schedules" and not resume_schedules else {}
    return _RESTORERS[item.kind](tenant, item.id, item.data | paused)


def _scan_key(cursor: str) -> dict[str, str]:
    try:
        partition, sort_key = json.loads(cursor)
    except (ValueError, TypeError, RecursionError):
        raise _bad_cursor() from None
    return {"pk": str(partition), "sk": str(sort_key)}


def _bad_cursor() -> ProblemError:
    return ProblemError(422, "invalid_request", "The cursor is not one that this route returned.")
