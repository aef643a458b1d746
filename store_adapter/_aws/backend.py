"""Every call to DynamoDB and S3: retried while a fault may pass, explained when it will not."""

from __future__ import annotations

import random
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import boto3
from botocore import exceptions as aws
from botocore import xform_name
from botocore.config import Config

from ..errors import (
    ConfigurationError,
    CorruptSessionError,
    SessionStoreError,
    StoreUnavailableError,
)
from ..keys import Key
from .items import Action, Item, expressions, from_wire, to_wire

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_s3 import S3Client

T = TypeVar("T")

CLIENT_CONFIG = Config(
    connect_timeout=3,
    read_timeout=10,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=32,
    # botocore composes its own anew for every request, with a sixth of the request's CPU time.
    user_agent=f"baton Boto3/{boto3.__version__}",
)

_PASSING = (
    "Throttl",
    "ProvisionedThroughputExceeded",
    "RequestLimitExceeded",
    "TransactionConflict",
    "TransactionInProgress",
    "SlowDown",
    "RequestTimeout",
)
_DENIED = ("AccessDenied", "Unrecognized", "ExpiredToken", "InvalidAccessKeyId", "InvalidToken")
_CONNECTION_FAULTS = (
    aws.ConnectionError,
    aws.HTTPClientError,
    aws.IncompleteReadError,
    aws.ChecksumError,
    aws.FlexibleChecksumError,
)


class _ConditionFailedError(SessionStoreError):
    pass


def default_client(service: Any) -> Any:
    return boto3.client(service, config=CLIENT_CONFIG)


def retrying(*, seconds: float) -> Iterator[int]:
    """Count attempts, the first at once and the rest after a jittered pause, for `seconds`."""
    give_up = time.monotonic() + seconds
    attempt = 0
    yield attempt
    while time.monotonic() < give_up:
        time.sleep(random.uniform(0, min(0.5, 0.01 * 2 ** min(attempt, 10))))
        attempt += 1
        yield attempt


def despite(
    *passing: type[Exception], call: Callable[[], T], seconds: float, or_else: str | None = None
) -> T:
    """Repeat `call` while it raises a `passing` error. In the end raise that, or say `or_else`."""
    for _ in retrying(seconds=seconds):
        try:
            return call()
        except passing as error:
            failure = error
    raise StoreUnavailableError(or_else) if or_else else failure


def retried(action: str, call: Callable[[], T], seconds: float) -> T:
    """botocore retries neither transaction conflicts nor a body that breaks off."""

    def attempt() -> T:
        with explained(action):
            return call()

    return despite(StoreUnavailableError, call=attempt, seconds=seconds)


def settled(read: Callable[[], T]) -> T:
    """Call `read`, and believe that something is missing only after looking again.

    Reading several items is not a snapshot: it can fall between the writes of one transaction,
    or between the removal of a head and the purge of its generation.
    """
    for pause in (0.02, 0.2):
        try:
            return read()
        except CorruptSessionError:
            time.sleep(pause)
    return read()


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn botocore's errors into the store's."""
    try:
        yield
    except aws.ClientError as error:
        raise _explain(action, error) from error
    except _CONNECTION_FAULTS as error:
        raise StoreUnavailableError(f"{action} failed: {error}. Try again.") from error
    except aws.BotoCoreError as error:
        raise ConfigurationError(f"{action} failed: {error}") from error


def _explain(action: str, error: aws.ClientError) -> SessionStoreError:
    code = error.response.get("Error", {}).get("Code", "")
    codes = [code, *(r.get("Code", "") for r in error.response.get("CancellationReasons", []))]
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    if any(each.startswith("ConditionalCheckFailed") for each in codes):
        return _ConditionFailedError()
    if status >= 500 or any(each.startswith(_PASSING) for each in codes):
        return StoreUnavailableError(f"{action} failed: {error}. Try again.")
    if code in ("ResourceNotFoundException", "NoSuchBucket"):
        return ConfigurationError(
            f"{action} failed because it does not exist. Check the name and the region, or call"
            " create_resources()."
        )
    if code in ("NoSuchKey", "InvalidRange"):
        return CorruptSessionError(f"{action} found that an object is missing or short")
    if code.startswith(_DENIED):
        return ConfigurationError(
            f"{action} was denied ({code}). Check the credentials, and that they have every"
            " permission in the store adapter's README."
        )
    return SessionStoreError(f"{action} failed: {error}")


def groups(things: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(things)
    while group := list(islice(iterator, size)):
        yield group


@dataclass(frozen=True)
class Backend:
    """The table, the bucket and the store's settings. Every method blocks."""

    table: str
    bucket: str
    dynamodb: DynamoDBClient
    s3: S3Client
    ttl: float | None = None
    clock: Callable[[], float] = time.time
    retry_for: float = 10

    def now_ms(self) -> int:
        return int(self.clock() * 1000)

    def get(self, key: Key, *, consistent: bool = True) -> Item | None:
        reply = self._table(
            "GetItem", TableName=self.table, Key=to_wire(key), ConsistentRead=consistent
        )
        return from_wire(reply["Item"]) if "Item" in reply else None

    def get_many(self, keys: Iterable[Key]) -> Iterator[Item]:
        for group in groups(map(to_wire, keys), 100):
            request = {"Keys": group, "ConsistentRead": True}
            for reply in self._until_processed("BatchGetItem", request, "UnprocessedKeys"):
                yield from map(from_wire, reply["Responses"].get(self.table, []))

    def query(
        self, partition: str, prefix: str = "", *, only: Iterable[str] = (), **parameters: Any
    ) -> Iterator[Item]:
        """A partition's items in key order, read consistently and a page at a time."""
        condition = "#pk = :pk AND begins_with(#sk, :prefix)" if prefix else "#pk = :pk"
        projection = ", ".join(f"#{name}" for name in only)
        clauses = expressions(
            {"pk": partition, "prefix": prefix},
            KeyConditionExpression=condition,
            ProjectionExpression=projection,
        )
        return self.pages("Query", **{"ConsistentRead": True, **clauses, **parameters})

    def query_range(
        self, partition: str, first: str, last: str, **parameters: Any
    ) -> Iterator[Item]:
        clauses = expressions(
            {"pk": partition, "first": first, "last": last},
            KeyConditionExpression="#pk = :pk AND #sk BETWEEN :first AND :last",
        )
        return self.pages("Query", ConsistentRead=True, **clauses, **parameters)

    def pages(self, operation: str, **parameters: Any) -> Iterator[Item]:
        """Unlike a paginator, this goes on from the page that failed."""
        while True:
            page = self._table(operation, TableName=self.table, **parameters)
            yield from map(from_wire, page["Items"])
            if "LastEvaluatedKey" not in page:
                return
            parameters["ExclusiveStartKey"] = page["LastEvaluatedKey"]

    def transact(self, *actions: Action) -> bool:
        """Apply all of `actions` or none. False: a condition failed, perhaps on our own retry."""
        items = [
            {verb: {"TableName": self.table, **body} for verb, body in action.items()}
            for action in actions
        ]
        try:
            token = str(uuid.uuid4())
            self._table("TransactWriteItems", TransactItems=items, ClientRequestToken=token)
        except _ConditionFailedError:
            return False
        return True

    def write(self, action: Action, **parameters: Any) -> Item | None:
        """Apply one action at half a transaction's price. None: its condition failed."""
        [(verb, body)] = action.items()
        try:
            reply = self._table(f"{verb}Item", TableName=self.table, **body, **parameters)
        except _ConditionFailedError:
            return None
        return from_wire(reply.get("Attributes", {}))

    def delete_items(self, keys: Iterable[Key]) -> int:
        count = 0
        for group in groups(keys, 25):
            request = [{"DeleteRequest": {"Key": to_wire(key)}} for key in group]
            list(self._until_processed("BatchWriteItem", request, "UnprocessedItems"))
            count += len(group)
        return count

    def put_object(self, key: str, body: bytes) -> None:
        self._bucket(
            "PutObject", lambda: self.s3.put_object(Bucket=self.bucket, Key=key, Body=body)
        )

    def get_object(self, key: str, limit: int, span: range | None = None) -> bytes:
        part: Item = {"Range": f"bytes={span.start}-{span.stop - 1}"} if span else {}

        def download() -> bytes:
            reply = self.s3.get_object(Bucket=self.bucket, Key=key, **part)
            with reply["Body"]:
                if reply["ContentLength"] > limit:
                    raise CorruptSessionError(f"Object {key} is larger than {limit} bytes")
                return reply["Body"].read()

        return self._bucket(f"GetObject of {key}", download)

    def presign(self, method: str, key: str, seconds: int, **parameters: Any) -> str:
        target = {"Bucket": self.bucket, "Key": key, **parameters}
        return self.s3.generate_presigned_url(method, target, seconds)

    def copy_object(self, source: str, key: str) -> None:
        def copy() -> None:
            origin = f"{self.bucket}/{source}"
            self.s3.copy_object(Bucket=self.bucket, Key=key, CopySource=origin)

        self._bucket(f"CopyObject of {source}", copy)

    def list_objects(self, prefix: str, after: str = "") -> Iterator[str]:
        parameters: Item = {"Bucket": self.bucket, "Prefix": prefix}
        if after:
            parameters["StartAfter"] = after
        while True:
            page = self._bucket("ListObjectsV2", lambda: self.s3.list_objects_v2(**parameters))
            yield from (each["Key"] for each in page.get("Contents", []))
            if not page["IsTruncated"]:
                return
            parameters["ContinuationToken"] = page["NextContinuationToken"]

    def delete_objects(self, keys: Iterable[str]) -> None:
        for group in groups(keys, 1000):
            self._delete_objects(group)

    def _delete_objects(self, keys: list[str]) -> None:
        def delete() -> None:
            objects: Any = [{"Key": key} for key in keys]
            reply = self.s3.delete_objects(Bucket=self.bucket, Delete={"Objects": objects})
            for failure in reply.get("Errors", []):  # S3 reports these inside a 200
                status = 403 if failure["Code"] == "AccessDenied" else 500
                response: Any = {"Error": failure, "ResponseMetadata": {"HTTPStatusCode": status}}
                raise aws.ClientError(response, "DeleteObjects")

        self._bucket("DeleteObjects", delete)

    def _until_processed(self, operation: str, request: Any, leftovers: str) -> Iterator[Item]:
        remaining = {self.table: request}
        for _ in retrying(seconds=self.retry_for):
            reply = self._table(operation, RequestItems=remaining)
            yield reply
            if not (remaining := reply.get(leftovers, {})):
                return
        raise StoreUnavailableError(f"dynamodb:{operation} kept leaving items out. Try again.")

    def _table(self, operation: str, **parameters: Any) -> Item:
        method = getattr(self.dynamodb, xform_name(operation))
        action = f"dynamodb:{operation} on the table {self.table!r}"
        return retried(action, lambda: dict(method(**parameters)), self.retry_for)

    def _bucket(self, operation: str, call: Callable[[], T]) -> T:
        return retried(f"s3:{operation} in the bucket {self.bucket!r}", call, self.retry_for)
