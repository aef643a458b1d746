"""What a tenant has, as one list for a backup, and restoring the parts that are in no session."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import dropwhile
from typing import Any

from pydantic import Field

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import store_for
from lambdas.service.data import backups
from lambdas.service.problems import ProblemError
from lambdas.tenants import budget, daily_totals, directory, usage
from lambdas.tenants.connections.store import Connections
from lambdas.tenants.schedules import Schedule, Schedules, TooManySchedulesError
from lambdas.tenants.secrets import Secrets
from lambdas.turns.layout import user_group
from lambdas.turns.models import Model
from store_adapter import Encoded, encode, random_id
from store_adapter.keys import PART

_NUMBER = r"-?[0-9]+(\.[0-9]+)?"
# A tenant's keys start with its namespace, or with a word such as "#budget" and then its namespace.
_NAMESPACE = re.compile(rf"(?:#\w+/)?({PART})(?:/.*)?")
_NAMES = {"version"}
"""Attributes that are text, even when they look like a number."""
_OF_THIS_STACK = ("pk", "sk", usage.ERASED_USD, usage.ERASED_TURNS)
_KEYS_PER_SCAN = 5000


class Item(Model):
    """`kind` is tenant, sessions, memories, schedules, usage, budget, secrets or connections.

    A session or a memory has only its `id` here. A secret or a connection has only its name.
    """

    kind: str
    id: str
    data: dict[str, Any] = Field(default_factory=dict)


class Tenant(Model):
    namespace: str = Field(description="The tenant's name, as it is written in keys.")


def tenants(cursor: str | None) -> tuple[list[Tenant], str | None]:
    """The tenants in one part of the table, and the cursor of the next part. Nothing lists them."""
    backend = store_for("any").backend
    start: Any = {"ExclusiveStartKey": dynamodb.typed(_scan_key(cursor))} if cursor else {}
    keys = backend.pages("Scan", ProjectionExpression="pk, sk", Limit=_KEYS_PER_SCAN, **start)
    found, last = set(), None
    for number, key in enumerate(keys, 1):
        found |= {match[1]} if (match := _NAMESPACE.fullmatch(key["pk"])) else set()
        if number == _KEYS_PER_SCAN:
            last = json.dumps([key["pk"], key["sk"]])
            break
    return [Tenant(namespace=each) for each in sorted(found)], last


class TenantItems:
    """With a `user`, only what belongs to that user."""

    def __init__(self, tenant: str, user: str | None = None) -> None:
        self._tenant = tenant
        self._user = user
        self._store = store_for(tenant, retry_seconds=5)

    def after(self, cursor: str | None) -> Iterator[tuple[str, Item]]:
        """Each item with the cursor that follows it. Within a kind, they are in order of id."""
        sources: dict[str, Callable[[str], Iterator[tuple[str, dict[str, Any]]]]] = {
            "tenant": self._itself,
            "sessions": lambda after: self._ids("sessions", after),
            "memories": lambda after: self._ids("memories", after),
            "schedules": self._schedules,
            "usage": self._usage,
            "budget": self._budget,
            "secrets": self._secrets,
            "connections": self._connections,
        }
        first, _, after = (cursor or "tenant/").partition("/")
        if first not in sources:
            raise _bad_cursor()
        for kind in dropwhile(lambda it: it != first, sources):
            for item_id, data in sources[kind](after if kind == first else ""):
                yield f"{kind}/{item_id}", Item(kind=kind, id=item_id, data=data)

    def restore(self, item: Item, *, resume_schedules: bool) -> str | None:
        """Store an item unless its id is taken. Returns the conflict, if what is there differs."""
        if item.kind == "tenant":
            name = item.data.get("name") if isinstance(self._tenant, Encoded) else self._tenant
            if isinstance(name, str) and encode(name) == encode(self._tenant):
                directory.note_activity(name)
            return None
        if item.kind == "schedules":
            return self._restore_schedule(Schedule(**item.data), resume_schedules)
        stored = _typed(item.data)
        if item.kind == "budget":
            key = self._budget_key
            put = dynamodb.put(stored | key, "attribute_not_exists(pk)")
            is_new = self._store.backend.write(put) is not None
        elif item.kind == "usage":
            key = daily_totals.key(self._tenant, item.id)
            is_new = self._restore_usage(stored | key)
        else:
            raise ProblemError(422, "invalid_request", f"items: No {item.kind[:64]!r} is stored.")
        if is_new or "/#erased" in item.id:  # that row changes as its users' rows come back
            return None
        present = _attributes(self._store.backend.get(key) or {})
        same = _typed(present) == stored
        return None if same else f"{item.id} is there already with other values, and was left."

    @property
    def _budget_key(self) -> dict[str, str]:
        return {"pk": budget.PARTITION_PREFIX + encode(self._tenant), "sk": "limit"}

    def _itself(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """A namespace does not give the name back, so the name is null if it was never noted."""
        namespace, name = encode(self._tenant), self._tenant or None
        if isinstance(name, Encoded):
            item = self._store.backend.get({"pk": directory.PARTITION, "sk": namespace})
            name = json.loads((item or {}).get("tenant", "null"))
        return _past(after, {namespace: {"name": name, "stack": self._stack_id()}})

    def _stack_id(self) -> str:
        """Random, and kept in the table: so it differs for an empty stack of the same name."""
        key, table = {"pk": "#stack", "sk": "id"}, self._store.backend
        while (item := table.get(key)) is None:
            table.write(dynamodb.put({**key, "id": f"s{random_id()}"}, "attribute_not_exists(pk)"))
        return str(item["id"])

    def _ids(self, kind: backups.Kind, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        group = None if self._user is None else user_group(self._user)
        return ((it, {}) for it in backups.store_of(kind, self._tenant).ids(group, after))

    def _schedules(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        for schedule in Schedules.of(self._tenant).all(after or None):
            if self._user in (None, schedule.user):
                yield schedule.schedule_id, schedule.stored()

    def _usage(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """The month's totals are left out, because a restore adds them up again."""
        start: Any = {"ExclusiveStartKey": dynamodb.typed(daily_totals.key(self._tenant, after))}
        rows = self._store.backend.query(
            daily_totals.partition(self._tenant), **(start if after else {})
        )
        for row in rows:
            is_count = not row["sk"].startswith("month/") and "expires_at" not in row
            if is_count and (self._user is None or self._user == _user_of(row)):
                yield row["sk"], _attributes(row)

    def _budget(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        item = None if self._user else self._store.backend.get(self._budget_key)
        return _past(after, {"limit": _attributes(item)} if item else {})

    def _secrets(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        return _past(
            after, {name: {} for name in ([] if self._user else Secrets(self._tenant).names())}
        )

    def _connections(self, after: str) -> Iterator[tuple[str, dict[str, Any]]]:
        found = Connections(self._store).all(self._user)
        return _past(
            after, {f"{encode(user)}/{it}": {"user": user, "name": it} for user, it in found}
        )

    def _restore_schedule(self, schedule: Schedule, resume: bool) -> str | None:
        if encode(schedule.tenant) != encode(self._tenant):
            if isinstance(self._tenant, Encoded):
                raise ProblemError(422, "invalid_request", "items: A schedule is another tenant's.")
            schedule = schedule.but(tenant=self._tenant)
        schedules = Schedules.of(self._tenant)
        try:
            present = schedules.get(schedule.schedule_id) or schedules.create(
                schedule.but(paused=schedule.paused or not resume)
            )
        except TooManySchedulesError:
            return f"{schedule.schedule_id} was not restored: the tenant has too many schedules."
        same = present.digest == schedule.digest
        return None if same else f"{schedule.schedule_id} is another schedule's id, which was left."

    def _restore_usage(self, row: dict[str, Any]) -> bool:
        try:
            return usage.restore_row(self._store, row)
        except (KeyError, IndexError, TypeError, ValueError, ArithmeticError):
            detail = f"items: {row['sk'][:100]!r} is not a row of usage."
            raise ProblemError(422, "invalid_request", detail) from None


def _past(after: str, items: dict[str, dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((name, items[name]) for name in sorted(items) if name > after)


def _attributes(item: dict[str, Any]) -> dict[str, str]:
    """Numbers are kept as text, so that no digit of a dollar amount is lost."""
    return {name: str(value) for name, value in item.items() if name not in _OF_THIS_STACK}


def _typed(attributes: dict[str, Any]) -> dict[str, str | Decimal]:
    texts = {name: str(value) for name, value in attributes.items()}
    return {
        name: Decimal(text) if name not in _NAMES and re.fullmatch(_NUMBER, text) else text
        for name, text in texts.items()
    }


def _user_of(row: dict[str, Any]) -> object:
    return json.loads(row["spender"])[1] if "spender" in row else None


def _scan_key(cursor: str) -> dict[str, str]:
    try:
        partition, sort_key = json.loads(cursor)
    except (ValueError, TypeError, RecursionError):
        raise _bad_cursor() from None
    return {"pk": str(partition), "sk": str(sort_key)}


def _bad_cursor() -> ProblemError:
    return ProblemError(422, "invalid_request", "The cursor is not one that this route returned.")
