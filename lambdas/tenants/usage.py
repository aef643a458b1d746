"""What a tenant has spent: a row for each day, agent, user and version, outside every session.

A row grows in the transaction that changes a turn's cost or its rating, so the two always agree.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import chain, count
from typing import Any, Literal, NamedTuple, Self

from lambdas.runtime import dynamodb
from lambdas.runtime.dynamodb import Action
from lambdas.runtime.settings import DEFAULT_AGENT
from lambdas.runtime.stores import table
from lambdas.tenants import daily_totals
from lambdas.tenants.daily_totals import USAGE, dollars, today
from lambdas.turns.layout import Move
from lambdas.turns.models import Ledger, Turn, Usage
from lambdas.turns.queue import RefusedError
from store_adapter import DynamoDBSessionStore, encode

GroupBy = Literal["day", "agent", "user", "version", "tenant"]

# As many as a request has time to read.
MAX_ROWS, MAX_TENANTS = 50_000, 1000

ROW = "day/"
ERASED = "erased"
_NUMBERS = {
    "turns": int,
    "cost_usd": Decimal,
    "seconds": Decimal,
    "failed": int,
    "up": int,
    "down": int,
}


class Key(NamedTuple):
    """What a row, or a sum of rows, is for."""

    day: str | None = None
    agent: str | None = None
    user: str | None = None
    version: str | None = None
    tenant: str | None = None

    @classmethod
    def of(cls, tenant: str, row: dict[str, Any]) -> Self:
        agent, user = json.loads(row["spender"])
        return cls(
            row["sk"].split("/")[1], agent or DEFAULT_AGENT, user, row.get("version"), tenant
        )

    def only(self, by: GroupBy) -> Self:
        """Two agents may have versions of the same name."""
        names = ("agent", "version") if by == "version" else (by,)
        return type(self)(**{name: getattr(self, name) for name in names})


@dataclass(frozen=True)
class Amount:
    """Dollars are decimal, so that a sum is the same in whatever order it was made."""

    turns: int = 0
    cost_usd: Decimal = Decimal(0)
    usage: Usage = field(default_factory=Usage)
    seconds: Decimal = Decimal(0)
    failed: int = 0
    up: int = 0
    down: int = 0

    @classmethod
    def of(cls, turn: Turn | None) -> Self:
        """A turn counts from its first cost, or else from its end. Its time counts at its end."""
        if turn is None:
            return cls()
        rating = turn.feedback and turn.feedback.rating
        return cls(
            turns=int(turn.status.final or turn.cost_usd > 0),
            cost_usd=dollars(turn.cost_usd),
            usage=turn.usage,
            seconds=Decimal(f"{turn.active_seconds if turn.status.final else 0:.3f}"),
            failed=int(turn.has_failed),
            up=int(rating == "up"),
            down=int(rating == "down"),
        )

    @classmethod
    def parse(cls, item: dict[str, Any]) -> Self:
        tokens = {name: int(item.get(name, 0)) for name in Usage.model_fields}
        own: dict[str, Any] = {name: kind(item.get(name, 0)) for name, kind in _NUMBERS.items()}
        return cls(usage=Usage(**tokens), **own)

    @property
    def numbers(self) -> dict[str, Any]:
        tokens = {name: getattr(self.usage, name) for name in Usage.model_fields}
        return {**{name: getattr(self, name) for name in _NUMBERS}, **tokens}

    def __bool__(self) -> bool:
        return bool(self.turns) or any(self.numbers.values())

    def __add__(self, other: "Amount") -> "Amount":
        own = {name: getattr(self, name) + getattr(other, name) for name in _NUMBERS}
        return Amount(usage=self.usage + other.usage, **own)

    def __neg__(self) -> "Amount":
        return Amount() - self

    def __sub__(self, other: "Amount") -> "Amount":
        return self.parse({name: it - other.numbers[name] for name, it in self.numbers.items()})


def actions(tenant: str, session_id: str, ledger: Ledger, moves: Sequence[Move]) -> list[Action]:
    """The writes for a change: none, unless a turn ended, or its cost or rating changed."""
    day, shard = today(), daily_totals.shard(session_id)
    sums: defaultdict[Key, Amount] = defaultdict(Amount)
    costs = {}
    for before, after in moves:
        growth = Amount.of(after) - Amount.of(before)
        # A rating counts on the day that its turn ended, so a later change corrects that row.
        ended = before.finished_at if before else None
        # A member's name is not put to it, or another's rating could bring an erased name back.
        user = after.posted_by if ledger.has_members and not ended else ledger.user
        key = Key((ended or str(day))[:10], ledger.agent, user, after.version, tenant)
        sums[key] += growth
        if growth.cost_usd:
            costs[after.turn_id] = growth.cost_usd
    rows = [addition(key, shard, amount.numbers) for key, amount in sums.items() if amount]
    return [*rows, daily_totals.settlement(tenant, session_id, day, costs)] if costs else rows


def count_orphan(
    store: DynamoDBSessionStore, session_id: str, ledger: Ledger, move: Move, *, since: float
) -> None:
    """Count a change that its session, deleted some time after `since`, can no longer record."""
    tenant = store.namespace
    if not (named := actions(tenant, session_id, ledger, [move])):
        return
    # If it was an erasure that deleted the session, the user's name must not come back.
    no_erasure = dynamodb.check(
        USAGE.key(ERASED, tenant),
        "attribute_not_exists(pk) OR erased_at < :since",
        since=Decimal(str(since)),
    )
    if not store.backend.transact(*named, no_erasure):
        nameless = ledger.but(user=None, has_members=False)
        store.backend.transact(*actions(tenant, session_id, nameless, [move]))


def report(
    tenants: list[str], first: date, last: date, by: GroupBy, agent: str | None = None
) -> list[tuple[Key, Amount]]:
    """The sum for each group, in order of name. Both days are included."""
    if len(tenants) > MAX_TENANTS:
        detail = f"More than {MAX_TENANTS:,} tenants were active then. Ask for one at a time."
        raise RefusedError("invalid_request", detail)
    read = count(1)

    def rows_of(tenant: str) -> list[tuple[Key, Amount]]:
        found, days = [], (f"{ROW}{first}/", f"{ROW}{last}/~")
        for row in table(retry_seconds=5).query_range(USAGE.of(tenant), *days):
            if next(read) > MAX_ROWS:
                detail = (
                    f"Those days have more than {MAX_ROWS:,} rows of usage. Ask for fewer days."
                )
                raise RefusedError("invalid_request", detail)
            found.append((Key.of(tenant, row), Amount.parse(row)))
        return found

    sums: dict[Key, Amount] = {}
    with ThreadPoolExecutor(16) as pool:
        for key, amount in chain.from_iterable(pool.map(rows_of, tenants)):
            if agent in (None, key.agent):
                group = key.only(by)
                sums[group] = sums[group] + amount if group in sums else amount
    # A row whose whole amount a restore has taken back is empty.
    return sorted(
        ((key, it) for key, it in sums.items() if it),
        key=lambda pair: [name or "" for name in pair[0]],
    )


def addition(
    key: Key, shard: int | str, numbers: dict[str, Any], condition: str = "", **compared: Any
) -> Action:
    """Sessions with no user may be all of a tenant's, so they share several rows."""
    agent = None if key.agent == DEFAULT_AGENT else key.agent
    parts = [str(key.day), encode(agent) if agent else ""]
    parts.append(f"#{shard}" if key.user is None else encode(key.user))
    labels = {"spender": json.dumps([agent, key.user])}
    if key.version is not None:
        parts.append(encode(key.version))
        labels["version"] = key.version
    assigned = ", ".join(f"#{name} = :{name}" for name in labels)
    added = ", ".join(f"#{name} :{name}" for name in numbers)
    values = labels | numbers
    return dynamodb.update(
        USAGE.key(ROW + "/".join(parts), key.tenant or ""),
        f"SET {assigned} ADD {added}",
        condition,
        names={f"#{name}": name for name in values},
        **values,
        **compared,
    )
