"""Secrets for tools and MCP headers, as SecureString parameters in Parameter Store."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any, TypeVar

from lambdas.runtime import dynamodb
from lambdas.runtime.settings import Encryption, Storage
from lambdas.runtime.stores import Credentials, client, table
from lambdas.tenants.kind import Kind, Listed, Partition, past
from lambdas.turns.queue import RefusedError
from store_adapter import StoreUnavailableError, encode, random_id, retried, retrying

NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
MAX_VALUE_BYTES = 4096
"""What a standard parameter holds."""
# An account has 10,000 standard parameters in a region, for all of its tenants.
MAX_SECRETS = 50

GRANTS = {
    "tenant": "GetParameter",
    "api": "PutParameter DeleteParameter GetParametersByPath",
    "janitor": "DeleteParameter GetParametersByPath",
}
"""In Parameter Store, as a `Partition` has them in the table."""

_LOCKS = Partition("#secrets")
_RETRY_SECONDS = 5
_LOCK_SECONDS = 30
"""Longer than a request to the API can last."""
T = TypeVar("T")


def folder(bucket_name: str, namespace: str | None) -> str:
    """Where a tenant's secrets are, or with None the deployment's.

    The bucket names the deployment: it lasts as long as the data, even through a table's restore.
    """
    return f"/baton/{bucket_name}/" + ("shared" if namespace is None else f"tenants/{namespace}")


def reader(tenant: str, credentials: Credentials) -> Callable[[str], str | None]:
    """Finds the tenant's secret, or else the deployment's. Make one for each invocation.

    A missing secret is None. An outage raises `StoreUnavailableError`.
    """
    own, shared = Secrets(tenant, credentials), Secrets(None, credentials)

    @cache
    def read(name: str) -> str | None:
        return (own.get(name) or shared.get(name)) if re.fullmatch(NAME, name) else None

    return read


class Secrets:
    """A tenant's secrets, or with None the deployment's. Every method blocks."""

    def __init__(self, tenant: str | None, credentials: Credentials | None = None) -> None:
        self._folder = folder(Storage.read().bucket_name, tenant and encode(tenant))
        self._credentials = credentials

    def names(self) -> list[str]:
        def read() -> list[str]:
            # Undecrypted, the values never reach this function.
            pages = self._ssm.get_paginator("get_parameters_by_path").paginate(
                Path=self._folder, WithDecryption=False
            )
            return [it["Name"].rpartition("/")[2] for page in pages for it in page["Parameters"]]

        return sorted(_with_retries("ssm:GetParametersByPath", read))

    def get(self, name: str) -> str | None:
        def read() -> str | None:
            with suppress(self._ssm.exceptions.ParameterNotFound):
                found = self._ssm.get_parameter(Name=self._path(name), WithDecryption=True)
                return str(found["Parameter"]["Value"])
            return None

        return _with_retries(f"ssm:GetParameter of the secret {name!r}", read)

    def put(self, name: str, value: str) -> None:
        """A secret that exists can always be replaced. The limit is only on new names."""
        key_arn = Encryption.read().kms_key_arn
        key = {"KeyId": key_arn} if key_arn else {}

        def write() -> None:
            path, errors = self._path(name), self._ssm.exceptions
            try:
                self._ssm.put_parameter(
                    Name=path, Value=value, Type="SecureString", Overwrite=True, **key
                )
            except errors.TooManyUpdates:
                raise StoreUnavailableError("The secret is being changed. Try again.") from None
            except errors.ParameterLimitExceeded:
                detail = "The AWS account has as many parameters as Parameter Store allows."
                raise RefusedError("too_many_secrets", detail) from None

        with self._locked():
            if name not in (names := self.names()) and len(names) >= MAX_SECRETS:
                detail = f"There are {len(names)} secrets already, and the limit is {MAX_SECRETS}."
                raise RefusedError("too_many_secrets", detail)
            _with_retries(f"ssm:PutParameter of the secret {name!r}", write)

    def delete(self, name: str) -> bool:
        """False if there was no such secret."""

        def remove() -> bool:
            with suppress(self._ssm.exceptions.ParameterNotFound):
                self._ssm.delete_parameter(Name=self._path(name))
                return True
            return False

        return _with_retries(f"ssm:DeleteParameter of the secret {name!r}", remove)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Parameter Store has no transactions, so requests take turns to count and then write."""
        key, holder = _LOCKS.key(self._folder), random_id()
        free = "attribute_not_exists(pk) OR expires_at < :now OR holder = :holder"
        for _ in retrying(seconds=15):
            now = int(time.time())
            lock = {**key, "holder": holder, "expires_at": now + _LOCK_SECONDS}
            if table().write(dynamodb.put(lock, free, now=now, holder=holder)) is not None:
                break
        else:
            raise StoreUnavailableError("Other secrets are being stored. Try again.")
        try:
            yield
        finally:
            table().write(dynamodb.delete(key, "holder = :holder", holder=holder))

    @cached_property
    def _ssm(self) -> Any:
        return client("ssm", self._credentials)

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name}"


def _with_retries(action: str, call: Callable[[], T]) -> T:
    """Parameter Store takes only a few requests a second, for the whole account."""
    return retried(action, call, _RETRY_SECONDS)


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    """Only the names, so that whoever restores knows what to put again."""
    return past(after, {name: {} for name in ([] if user else Secrets(tenant).names())})


def _erase(tenant: str, user: str | None) -> Iterator[object]:
    secrets = Secrets(tenant)
    return map(secrets.delete, [] if user else secrets.names())


KIND = Kind(name="secrets", partitions=(_LOCKS,), listed=_listed, restore=None, erase=_erase)
