"""Which tenants have had turns, for reports on the whole deployment.

A worker can write only in its own tenant's partitions, so usage has no rows for the deployment.
A report reads each tenant's rows instead, and finds the tenants here.
"""

import json
import time
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import table
from lambdas.tenants.daily_totals import today
from lambdas.tenants.kind import Json, Kind, Listed, Partition, past
from store_adapter import Encoded, StoreUnavailableError, encode, random_id

_TENANTS = Partition("#tenants", {"janitor": "UpdateItem"})
_STACK = Partition("#stack")
# A turn may wait this long for a job, and then go on with no request from its tenant.
_LONGEST_WAIT = timedelta(days=31)


def note_activity(tenant: str) -> None:
    """Each process writes a tenant once an hour. After an outage, the next request does it."""
    with suppress(StoreUnavailableError):
        _note(tenant, int(time.time() // 3600))


def tenants(since: date = date.min) -> list[str]:
    """Those that may have had usage on that day or later, in order of name."""
    items = _TENANTS.query(table())
    active = (it for it in items if date.fromisoformat(it["active_on"]) + _LONGEST_WAIT >= since)
    return sorted(
        json.loads(it["tenant"]) if "tenant" in it else Encoded(it["sk"]) for it in active
    )


@lru_cache(maxsize=1024)
def _note(tenant: str, _hour: int) -> None:
    item = {"tenant": json.dumps(tenant), "active_on": str(today())}
    table(retry_seconds=1).write(dynamodb.put(_TENANTS.key(encode(tenant)) | item))


def _listed(tenant: str, _user: str | None, after: str) -> Listed:
    """A namespace does not give the name back, so the name is null if it was never noted."""
    name: str | None = tenant
    if isinstance(tenant, Encoded):
        name = json.loads((table().get(_TENANTS.key(encode(tenant))) or {}).get("tenant", "null"))
    return past(after, {encode(tenant): {"name": name, "stack": _stack_id()}})


def _stack_id() -> str:
    """Random, and kept in the table: so it differs for an empty stack of the same name."""
    key = _STACK.key("id")
    while (item := table().get(key)) is None:
        table().write(dynamodb.put({**key, "id": f"s{random_id()}"}, "attribute_not_exists(pk)"))
    return str(item["id"])


def _restore(tenant: str, _id: str, data: Json) -> None:
    name = data.get("name") if isinstance(tenant, Encoded) else tenant
    if isinstance(name, str) and encode(name) == encode(tenant):
        note_activity(name)


def _erase(tenant: str, user: str | None) -> None:
    """Only its name goes. Reports then show its namespace, so an erasure hides no spend."""
    if user is None:
        key = _TENANTS.key(encode(tenant))
        table().write(dynamodb.update(key, "REMOVE tenant", "attribute_exists(pk)"))


KIND = Kind(
    name="tenant", partitions=(_TENANTS, _STACK), listed=_listed, restore=_restore, erase=_erase
)
