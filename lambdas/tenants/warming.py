"""Which of a tenant's sessions were warmed lately, which bounds what warming can cost."""

import json
import time
import zlib

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import table
from lambdas.tenants.kind import Partition, transient

WINDOW_SECONDS = 60
MAX_SESSIONS = 10
"""In one window."""
_WARM = Partition("#warm/{}")
KIND = transient("warming", _WARM)


def claim(tenant: str, session_id: str) -> bool:
    """One item holds when each session was last warmed. Of two requests that race, one wins."""
    key, now = _WARM.key("recent", tenant), int(time.time())
    stored = (table(retry_seconds=5).get(key) or {}).get("sessions", "{}")
    recent = {name: at for name, at in json.loads(stored).items() if now - at < WINDOW_SECONDS}
    name = str(zlib.crc32(session_id.encode()))  # the item outlives a deleted session
    if name in recent or len(recent) >= MAX_SESSIONS:
        return False
    item = {
        **key,
        "sessions": json.dumps({**recent, name: now}),
        "expires_at": now + WINDOW_SECONDS,
    }
    unchanged = "attribute_not_exists(pk) OR sessions = :stored"
    return table(retry_seconds=5).write(dynamodb.put(item, unchanged, stored=stored)) is not None
