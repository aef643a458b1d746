"""How a module declares a kind of data. `inventory` lists them for backups, erasure and IAM."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from lambdas.runtime import dynamodb
from store_adapter import Backend, encode

Json = dict[str, Any]
Listed = Iterator[tuple[str, Json]]

_NUMBER = r"-?[0-9]+(\.[0-9]+)?"


@dataclass(frozen=True)
class Partition:
    """Where items lie in the table, and who may reach them.

    A tenant's credentials reach every key that starts with its namespace and a slash. No namespace
    or project starts with "#", so `#name/{}` is closed to them, and `{}/#name` is no session's.

    Attributes:
        pattern: The partition key, with `{}` for the tenant's namespace.
        grants: DynamoDB actions by function, and "tenant" for a tenant's credentials. The api,
            stream and scheduler functions need none: they reach the whole table.
    """

    pattern: str
    grants: Mapping[str, str] = field(default_factory=dict)

    @property
    def prefix(self) -> str:
        return self.pattern.partition("{}")[0]

    def of(self, tenant: str = "") -> str:
        return self.pattern.format(encode(tenant))

    def key(self, sort_key: str, tenant: str = "") -> dict[str, str]:
        return {"pk": self.of(tenant), "sk": sort_key}

    def query(
        self, table: Backend, tenant: str = "", prefix: str = "", after: str | None = None
    ) -> Iterator[Json]:
        """The items whose sort key starts with `prefix`, and goes on with more than `after`."""
        key = dynamodb.typed(self.key(f"{prefix}{after}", tenant))
        start: Any = {"ExclusiveStartKey": key} if after else {}
        return table.query(self.of(tenant), prefix, **start)


@dataclass(frozen=True, kw_only=True)
class Kind:
    """Each function takes a tenant first. A user of None is the whole tenant.

    Attributes:
        name: As a backup gives it.
        listed: What a backup holds for a user, by id and in order, after a given id.
        restore: Stores an id's data unless the id is taken. It gives the conflict, if any.
        erase: Removes a user's part. It can be repeated, and stopped wherever it yields.
    """

    name: str
    partitions: tuple[Partition, ...]
    listed: Callable[[str, str | None, str], Listed] | None
    restore: Callable[[str, str, Json], str | None] | None
    erase: Callable[[str, str | None], Iterable[object] | None] | None


def transient(name: str, *partitions: Partition) -> Kind:
    """Items that go by themselves, once their work is done or they expire."""
    return Kind(name=name, partitions=partitions, listed=None, restore=None, erase=None)


def past(after: str, items: Mapping[str, Json]) -> Listed:
    return ((name, items[name]) for name in sorted(items) if name > after)


def as_text(item: Json, without: Iterable[str] = ()) -> dict[str, str]:
    """An item for a backup. Numbers become text, so that no digit of a dollar amount is lost."""
    return {name: str(it) for name, it in item.items() if name not in ("pk", "sk", *without)}


def from_text(attributes: Json) -> dict[str, str | Decimal]:
    """A version's name is text, even when it looks like a number."""
    texts = {name: str(value) for name, value in attributes.items()}
    return {
        name: Decimal(text) if name != "version" and re.fullmatch(_NUMBER, text) else text
        for name, text in texts.items()
    }


def conflict(item_id: str, present: Json, wanted: Json) -> str | None:
    same = from_text(present) == from_text(wanted)
    return None if same else f"{item_id} is there already with other values, and was left."
