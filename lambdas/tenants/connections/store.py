"""A tenant's connections in the table: one item for each user and name."""

import json
import time
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import Field

from lambdas.runtime import dynamodb
from lambdas.runtime.stores import store_for
from lambdas.tenants.connections.encryption import DataKey, Tokens
from lambdas.tenants.kind import Kind, Listed, Partition, past
from lambdas.turns.models import Model
from store_adapter import DynamoDBSessionStore, encode, random_id

# A token that lives for less than an invocation would otherwise be refreshed by every session.
_JUST_REFRESHED_SECONDS = 60
_CONNECTIONS = Partition("{}/#connections")


class Connection(Model):
    """Times are in epoch seconds."""

    sk: str
    version: str
    """Changes with the tokens."""
    data_key: bytes = Field(repr=False)
    tokens: bytes = Field(repr=False)
    refreshable: bool
    updated_at: int
    token_expires_at: int | None = None
    """Not `expires_at`, at which the table would delete the item."""
    refreshed_at: int | None = None
    lease_until: int = 0
    """Until then, one worker has the right to refresh it."""
    unfinished: bool = False
    """A refresh began and its outcome is unknown, so the provider may have rotated the token."""
    ended: str | None = None
    """Why the provider no longer takes it: "revoked" or "interrupted"."""

    def state(self, now: float) -> str:
        expired = self.token_expires_at is not None and self.token_expires_at <= now
        return self.ended or ("expired" if expired and not self.refreshable else "connected")

    def needs_refresh(self, now: float, needed_until: float) -> bool:
        expires_at = self.token_expires_at
        if not self.refreshable or expires_at is None or expires_at > needed_until:
            return False
        if self.refreshed_at is None:
            return True
        half_life = (expires_at - self.refreshed_at) / 2
        return now >= self.refreshed_at + min(_JUST_REFRESHED_SECONDS, half_life)


class Connections:
    """Every method blocks. No worker's write succeeds once the user has replaced the tokens."""

    def __init__(self, store: DynamoDBSessionStore) -> None:
        self.namespace = encode(store.namespace)
        self._partition = _CONNECTIONS.of(store.namespace)
        self._table = store.backend

    def get(self, user: str, name: str) -> Connection | None:
        item = self._table.get(self._key(f"{encode(user)}/{name}"))
        return Connection(**item) if item else None

    def of_user(self, user: str) -> dict[str, Connection]:
        return {item["sk"].partition("/")[2]: Connection(**item) for item in self._query(user)}

    def all(self, user: str | None = None) -> Iterator[tuple[str, str]]:
        """The user and the name of one user's connections, or with None of the tenant's."""
        return (tuple(json.loads(item["owner"])) for item in self._query(user, only=["owner"]))

    def put(self, user: str, name: str, tokens: Tokens, expires_at: int | None) -> None:
        key, sort_key = DataKey.generate(self.namespace), f"{encode(user)}/{name}"
        item = {
            **self._key(sort_key),
            "owner": json.dumps([user, name]),
            "version": random_id(),
            "data_key": key.encrypted,
            "tokens": key.encrypt(tokens, sort_key),
            "refreshable": tokens.refresh_token is not None,
            "updated_at": int(time.time()),
        }
        expiry = {} if expires_at is None else {"token_expires_at": expires_at}
        self._table.write(dynamodb.put(item | expiry))

    def delete(self, user: str, name: str) -> bool:
        """False if there was no such connection."""
        action = dynamodb.delete(self._key(f"{encode(user)}/{name}"), "attribute_exists(pk)")
        return self._table.write(action) is not None

    def erase(self, user: str | None) -> None:
        """Remove one user's connections, or with None the tenant's. Safe to repeat."""
        self._table.delete_items(self._query(user, only=["pk", "sk"]))

    def lease(self, connection: Connection, holder: str, seconds: int) -> bool:
        """Take the right to refresh it, unless another worker has since it was read."""
        return self._update(
            connection,
            "SET holder = :holder, lease_until = :until, unfinished = :yes",
            "attribute_not_exists(ended) AND"
            " (attribute_not_exists(holder) OR holder = :holder OR lease_until = :seen)",
            holder=holder,
            until=int(time.time()) + seconds,
            seen=connection.lease_until,
            yes=True,
        )

    def release(self, connection: Connection, holder: str, *, unfinished: bool) -> None:
        expression = "SET unfinished = :unfinished REMOVE holder, lease_until"
        self._update(
            connection, expression, "holder = :holder", holder=holder, unfinished=unfinished
        )

    def end(self, connection: Connection, why: str) -> bool:
        return self._update(connection, "SET ended = :why REMOVE holder, lease_until", why=why)

    def save_refreshed(self, connection: Connection, sealed: bytes, expires_at: int | None) -> bool:
        """It needs no lease: even from a late worker, these are the only tokens that work."""
        times = dict.fromkeys(["refreshed_at", "updated_at"], int(time.time()))
        changes: dict[str, Any] = {"version": random_id(), "tokens": sealed, **times}
        removed = "holder, lease_until, unfinished, ended"
        if expires_at is None:
            removed += ", token_expires_at"
        else:
            changes["token_expires_at"] = expires_at
        assigned = ", ".join(f"{name} = :{name}" for name in changes)
        return self._update(connection, f"SET {assigned} REMOVE {removed}", **changes)

    def _update(
        self, connection: Connection, expression: str, also: str = "", **values: Any
    ) -> bool:
        condition = " AND ".join(filter(None, ["version = :read", also]))
        key = self._key(connection.sk)
        action = dynamodb.update(key, expression, condition, read=connection.version, **values)
        return self._table.write(action) is not None

    def _query(self, user: str | None, only: Iterable[str] = ()) -> Iterator[dict[str, Any]]:
        prefix = "" if user is None else f"{encode(user)}/"
        return self._table.query(self._partition, prefix, only=only)

    def _key(self, sort_key: str) -> dict[str, str]:
        return {"pk": self._partition, "sk": sort_key}


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    """No tokens: only who has to connect what again."""
    found = Connections(store_for(tenant)).all(user)
    return past(after, {f"{encode(who)}/{it}": {"user": who, "name": it} for who, it in found})


KIND = Kind(
    name="connections",
    partitions=(_CONNECTIONS,),
    listed=_listed,
    restore=None,
    erase=lambda tenant, user: Connections(store_for(tenant)).erase(user),
)
