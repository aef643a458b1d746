"""A month's dollars by day, in a few small items, so that a budget is checked in one request.

An item holds what turns have recorded, and also what running turns have spent but not yet recorded.
The write that adds a turn's cost removes its running amount, so no dollar is seen twice or missed.
"""

import zlib
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from lambdas.runtime import dynamodb
from lambdas.runtime.dynamodb import Action
from lambdas.tenants.kind import Partition
from store_adapter import DynamoDBSessionStore

# Concurrent transactions on one item conflict, so the totals are spread over several.
SHARDS = 8

USAGE = Partition("{}/#usage", {"janitor": "PutItem UpdateItem"})
_RUNNING = "running/"


def today() -> date:
    return datetime.now(UTC).date()


def dollars(usd: float) -> Decimal:
    return Decimal(f"{usd:.9f}")


def shard(session_id: str) -> int:
    return zlib.crc32(session_id.encode()) % SHARDS


def settlement(tenant: str, session_id: str, day: date, costs: Mapping[str, Decimal]) -> Action:
    """Add what each of these turns has just recorded."""
    names = {f"#r{index}": _RUNNING + turn_id for index, turn_id in enumerate(costs)}
    expression = f"ADD d{day:%d} :usd REMOVE {', '.join(names)}"
    item = _key(tenant, session_id, day)
    return dynamodb.update(item, expression, names=names, usd=sum(costs.values()))


def running(tenant: str, session_id: str, turn_id: str, day: date, usd: Decimal) -> Action:
    """Store what a turn has spent beyond its record. A repeat changes nothing."""
    item, names = _key(tenant, session_id, day), {"#r": _RUNNING + turn_id}
    return dynamodb.update(item, "SET #r = :r", names=names, r=f"{day:%d} {usd:f}")


def withdrawal(tenant: str, session_id: str, turn_id: str, day: date, usd: Decimal) -> Action:
    """Undo that `running`, unless a later invocation has stored its own amount."""
    item, names = _key(tenant, session_id, day), {"#r": _RUNNING + turn_id}
    return dynamodb.update(item, "REMOVE #r", "#r = :r", names=names, r=f"{day:%d} {usd:f}")


def unrecorded(store: DynamoDBSessionStore, session_id: str, turn_id: str) -> Decimal:
    """What `running` last stored for a turn in this month."""
    item = store.backend.get(_key(store.namespace, session_id, today())) or {}
    return Decimal(item.get(_RUNNING + turn_id, "0").split()[-1])


def spent(store: DynamoDBSessionStore, first: date, last: date) -> Decimal:
    """From one day to another of the same month, running turns included."""
    found = USAGE.query(store.backend, store.namespace, _month(first))
    amounts = (each for item in found for each in _amounts(item))
    return sum((usd for day, usd in amounts if first.day <= day <= last.day), Decimal(0))


def _amounts(item: dict[str, Any]) -> Iterator[tuple[int, Decimal]]:
    for name, value in item.items():
        if name.startswith(_RUNNING):
            day, usd = value.split()
            yield int(day), Decimal(usd)
        elif name.startswith("d"):
            yield int(name[1:]), Decimal(value)


def _month(day: date) -> str:
    return f"month/{day:%Y-%m}/"


def _key(tenant: str, session_id: str, day: date) -> dict[str, str]:
    return USAGE.key(f"{_month(day)}{shard(session_id)}", tenant)
