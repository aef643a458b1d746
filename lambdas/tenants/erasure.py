"""Erasing a user or a tenant.

The api stores an order, and the table's stream tells the janitor. Each step can be repeated, and
the order goes last, so an erasure that is cut off is finished by a retry or by the daily sweep.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

from lambdas.runtime.stores import store_for
from lambdas.tenants import usage
from lambdas.tenants.budget import Budget
from lambdas.tenants.memories import Memories
from lambdas.tenants.schedules import Schedules
from lambdas.tenants.secrets import Secrets
from lambdas.turns.layout import user_group
from store_adapter import encode, random_id

PARTITION = "#erasures"
"""No namespace starts with "#", so no tenant's credentials can place an order."""
STREAM_FILTER = {"eventName": ["INSERT"], "dynamodb": {"Keys": {"pk": {"S": [PARTITION]}}}}


class Order(NamedTuple):
    """With no `user`, the whole tenant goes."""

    id: str
    tenant: str
    user: str | None

    @classmethod
    def place(cls, tenant: str, user: str | None) -> Self:
        order = cls(random_id(), tenant, user)
        item = {**order._key, "whom": {"S": json.dumps([tenant, user])}}
        store_for(tenant).backend.write({"Put": {"Item": item}})
        return order

    def carry_out(self, out_of_time: Callable[[], bool]) -> bool:
        """False if time ran out. A new order then stands for the rest, and calls the janitor."""
        finished = not any(out_of_time() for _ in _steps(self.tenant, self.user))
        if not finished:
            self.place(self.tenant, self.user)
        store_for(self.tenant).backend.write({"Delete": {"Key": self._key}})
        return finished

    @property
    def _key(self) -> dict[str, Any]:
        return {"pk": {"S": PARTITION}, "sk": {"S": self.id}}


def is_order(record: dict[str, Any]) -> bool:
    """Whether a record of the table's stream tells of a new order."""
    return bool(
        record["eventName"] == "INSERT" and record["dynamodb"]["Keys"]["pk"]["S"] == PARTITION
    )


def outstanding() -> list[Order]:
    """Of every tenant."""
    found = store_for("any").backend.query(PARTITION)
    return [Order(item["sk"], *json.loads(item["whom"])) for item in found]


def _steps(tenant: str, user: str | None) -> Iterator[object]:
    """Whatever could make more goes before what it makes. Yields where the work may be left."""
    store, group = store_for(tenant), None if user is None else user_group(user)
    Schedules.of(tenant).erase(user)
    # The second pass takes what a fork or a slot that was under way made during the first.
    for _ in range(2):
        yield from store.blocking.erase(group)
    yield from Memories(store).erase(group)
    if user is None:
        secrets, backend = Secrets(tenant), store.backend
        for name in secrets.names():
            secrets.delete(name)
        backend.delete_objects(
            backend.list_objects(f"{encode(tenant)}/{store.project_key}/uploads/")
        )
        Budget(store).delete()
    yield from usage.anonymise(store, user)
