"""Erasing a user or a tenant.

The api stores an order, and the table's stream starts the janitor. Each step can be repeated, and
the order is deleted last, so a retry or the daily sweep finishes an erasure that was cut off.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import store_for
from lambdas.tenants import directory, sharing, usage
from lambdas.tenants.connections.store import Connections
from lambdas.tenants.memories import Memories
from lambdas.tenants.schedules import Schedules
from lambdas.tenants.secrets import Secrets
from lambdas.turns.layout import user_group
from store_adapter import random_id

PARTITION = "#erasures"
"""No namespace starts with "#", so no tenant's credentials can place an order."""
STREAM_FILTER = {"eventName": ["INSERT"], "dynamodb": {"Keys": {"pk": {"S": [PARTITION]}}}}


class ErasureOrder(NamedTuple):
    """With no `user`, the whole tenant goes."""

    id: str
    tenant: str
    user: str | None

    @classmethod
    def place(cls, tenant: str, user: str | None) -> Self:
        order = cls(random_id(), tenant, user)
        item = {"pk": PARTITION, "sk": order.id, "whom": json.dumps([tenant, user])}
        store_for(tenant).backend.write(dynamodb.put(item))
        return order

    def carry_out(self, out_of_time: Callable[[], bool]) -> bool:
        """False if time ran out. A new order is then placed, which starts the janitor again."""
        finished = not any(out_of_time() for _ in _steps(self.tenant, self.user))
        if not finished:
            self.place(self.tenant, self.user)
        store_for(self.tenant).backend.write(dynamodb.delete({"pk": PARTITION, "sk": self.id}))
        return finished


def is_order(record: dict[str, Any]) -> bool:
    """Whether a record of the table's stream is a new order."""
    partition: str = record["dynamodb"]["Keys"]["pk"]["S"]
    return record["eventName"] == "INSERT" and partition == PARTITION


def outstanding() -> list[ErasureOrder]:
    """The unfinished orders of every tenant."""
    found = store_for("any").backend.query(PARTITION)
    return [ErasureOrder(item["sk"], *json.loads(item["whom"])) for item in found]


def _steps(tenant: str, user: str | None) -> Iterator[object]:
    """Schedules go first, since they create sessions. Yields wherever it is safe to stop."""
    store, group = store_for(tenant), None if user is None else user_group(user)
    Schedules.of(tenant).erase(user)
    Connections(store).erase(user)
    # The second pass removes what a fork or a schedule created during the first.
    for _ in range(2):
        yield from store.blocking.erase(group)
    yield from Memories(store).erase(group)
    store.blocking.discard_uploads(user)
    if user is None:
        secrets = Secrets(tenant)
        for name in secrets.names():
            secrets.delete(name)
        directory.forget_name(tenant)  # its budget and usage stay: they are the deployment's
    else:
        yield from sharing.remove_reader(store.blocking, user)
    yield from usage.anonymise(store, user)
