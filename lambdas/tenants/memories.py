"""An agent's memory of a user, or of the whole tenant.

Each is a session with no transcript and no expiry, in a project of its own. So it is fenced, swept
and purged as sessions are, and no listing of sessions shows it.
"""

import hashlib
import json
from collections.abc import Iterator
from datetime import timedelta

from lambdas.files.store import Files
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import store_for
from lambdas.tenants.kind import Kind, Listed
from lambdas.turns.layout import user_group
from store_adapter import DynamoDBSessionStore, Join, SessionHandle

PROJECT = "memory"


class Memories:
    """The memories of the tenant whose sessions are in `store`. A `user` of None is the tenant."""

    def __init__(self, store: DynamoDBSessionStore) -> None:
        backend = store.backend
        self.blocking = DynamoDBSessionStore(
            backend.table,
            backend.bucket,
            namespace=store.namespace,
            project_key=PROJECT,
            ttl=None,
            dynamodb_client=backend.dynamodb,
            s3_client=backend.s3,
            retry_for=timedelta(seconds=backend.retry_for),
        ).blocking

    def find(self, agent: str, user: str | None) -> SessionHandle | None:
        return self.blocking.find(_memory_id(agent, user))

    def create(self, agent: str, user: str | None) -> tuple[SessionHandle, bool]:
        """The memory, and whether this call began it."""
        groups = [] if user is None else [Join(user_group(user))]
        return self.blocking.create(_memory_id(agent, user), *groups)

    def erase(self, user: str | None) -> Iterator[int]:
        return self.blocking.erase(user and user_group(user))


def files_of(memory: SessionHandle) -> Files:
    return Files(memory.records, "memory", Limits.read().max_memory_mib)


def _memory_id(agent: str, user: str | None) -> str:
    return hashlib.sha256(json.dumps([agent, user]).encode()).hexdigest()[:40]


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    """Only the ids, as for sessions."""
    store = Memories(store_for(tenant, retry_seconds=5)).blocking
    return ((it, {}) for it in store.ids(user and user_group(user), after))


KIND = Kind(
    name="memories",
    partitions=(),
    listed=_listed,
    restore=None,
    erase=lambda tenant, user: Memories(store_for(tenant)).erase(user),
)
