"""Erasing a user or a tenant.

The api stores an order, and the table's stream starts the janitor. Each step can be repeated, and
the order is deleted last, so a retry or the daily sweep finishes an erasure that was cut off.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import table
from lambdas.tenants.inventory import KINDS
from lambdas.tenants.kind import Partition
from store_adapter import random_id

ORDERS = Partition("#erasures", {"janitor": "PutItem"})
STREAM_FILTER = {"eventName": ["INSERT"], "dynamodb": {"Keys": {"pk": {"S": [ORDERS.of()]}}}}


class ErasureOrder(NamedTuple):
    """With no `user`, the whole tenant goes."""

    id: str
    tenant: str
    user: str | None

    @classmethod
    def place(cls, tenant: str, user: str | None) -> Self:
        order = cls(random_id(), tenant, user)
        table().write(dynamodb.put({**ORDERS.key(order.id), "whom": json.dumps([tenant, user])}))
        return order

    def carry_out(self, out_of_time: Callable[[], bool]) -> bool:
        """False if time ran out. A new order is then placed, which starts the janitor again."""
        finished = not any(out_of_time() for _ in _steps(self.tenant, self.user))
        if not finished:
            self.place(self.tenant, self.user)
        table().write(dynamodb.delete(ORDERS.key(self.id)))
        return finished


def is_order(record: dict[str, Any]) -> bool:
    """Whether a record of the table's stream is a new order."""
    partition: str = record["dynamodb"]["Keys"]["pk"]["S"]
    return record["eventName"] == "INSERT" and partition == ORDERS.of()


def outstanding() -> list[ErasureOrder]:
    """The unfinished orders of every tenant."""
    return [ErasureOrder(it["sk"], *json.loads(it["whom"])) for it in ORDERS.query(table())]


def _steps(tenant: str, user: str | None) -> Iterator[object]:
    for kind in reversed(KINDS):
        yield from (kind.erase and kind.erase(tenant, user)) or ()
