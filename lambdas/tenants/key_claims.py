"""The id that a key's session is about to get, on which requests that race agree."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import table
from lambdas.tenants.kind import Partition, transient

_SECONDS = 3600
_CLAIMS = Partition("#keys/{}")
KIND = transient("key claims", _CLAIMS)


@contextmanager
def new_id(tenant: str, name: str) -> Iterator[str]:
    """A random id, which everyone gets for `name` until one of their blocks has succeeded."""
    key, claims = _CLAIMS.key(name, tenant), table(retry_seconds=5)
    claim = dynamodb.update(
        key,
        "SET session_id = if_not_exists(session_id, :id), expires_at = :end",
        id=str(uuid.uuid4()),
        end=int(time.time()) + _SECONDS,
    )
    session_id = (claims.write(claim, ReturnValues="ALL_NEW") or {})["session_id"]
    yield session_id
    claims.write(dynamodb.delete(key, "session_id = :id", id=session_id))
