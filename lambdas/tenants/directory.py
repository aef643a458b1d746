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
from lambdas.runtime.stores import store_for
from lambdas.tenants.daily_totals import today
from store_adapter import Encoded, StoreUnavailableError, encode

PARTITION = "#tenants"
# A turn may wait this long for a job, and then go on with no request from its tenant.
_LONGEST_WAIT = timedelta(days=31)


def note_activity(tenant: str) -> None:
    """Each process writes a tenant once an hour. After an outage, the next request does it."""
    with suppress(StoreUnavailableError):
        _note(tenant, int(time.time() // 3600))


def tenants(since: date = date.min) -> list[str]:
    """Those that may have had usage on that day or later, in order of name."""
    items = store_for("any").backend.query(PARTITION)
    active = (it for it in items if date.fromisoformat(it["active_on"]) + _LONGEST_WAIT >= since)
    return sorted(
        json.loads(it["tenant"]) if "tenant" in it else Encoded(it["sk"]) for it in active
    )


def forget_name(tenant: str) -> None:
    """Reports then show it by its namespace, so that an erasure hides no spend."""
    key = {"pk": PARTITION, "sk": encode(tenant)}
    store_for(tenant).backend.write(dynamodb.update(key, "REMOVE tenant", "attribute_exists(pk)"))


@lru_cache(maxsize=1024)
def _note(tenant: str, _hour: int) -> None:
    item = {"tenant": json.dumps(tenant), "active_on": str(today())}
    store_for(tenant, retry_seconds=1).backend.write(
        dynamodb.put({"pk": PARTITION, "sk": encode(tenant), **item})
    )
