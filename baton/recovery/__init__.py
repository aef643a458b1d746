"""`python -m baton.recovery` returns a stage's table and bucket to one moment in the past.

docs/data.md has the steps around it. Nothing else may be writing while it runs.
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import groupby
from typing import Annotated, Any

import boto3
import typer
from botocore.config import Config

from baton.recovery import damage
from baton_client import BatonError
from lambdas.runtime.settings import PROJECT
from lambdas.service.history.deleting import discard_unfinished
from lambdas.tenants.audit import TRAIL
from lambdas.tenants.schedules import Schedule
from lambdas.tenants.schedules.store import SCHEDULES
from lambdas.turns.reader import TurnReader
from store_adapter import (
    Backend,
    CorruptSessionError,
    DynamoDBSessionStore,
    Encoded,
    SessionStoreError,
    explained,
)
from store_adapter.keys import Address

# S3's clock is not DynamoDB's. An object too many is harmless, since the sweep removes it.
_MARGIN = timedelta(minutes=1)
_DAMAGED = (
    "Nothing was changed. Restore the table to another moment, or add --skip-damaged to leave those"
    " sessions as they are now."
)


@dataclass(frozen=True)
class Recovery:
    """`restored` is the table that DynamoDB made from `table` as it was `at` that moment.

    Each method yields once for each change, and makes it only with `apply`. All are safe to repeat.
    """

    dynamodb: Any
    s3: Any
    table: str
    restored: str
    bucket: str
    at: datetime
    apply: bool
    skipped: frozenset[Address] = frozenset()
    """The sessions that stay as the live table has them."""

    def check(self) -> None:
        """Refuse what would lose data, before anything is changed."""
        if self.restored == self.table:
            raise BatonError("--restored names the table that the restore made, not the live one.")
        if self.at > datetime.now(UTC):
            raise BatonError("--at is in the future.")
        described = self.dynamodb.describe_table(TableName=self.restored)["Table"]
        if described["TableStatus"] != "ACTIVE" or not next(self._scan(self.restored), None):
            raise BatonError(f"{self.restored} is empty, or is still being restored.")

    def damaged_sessions(self) -> dict[Address, str]:
        restored = Backend(
            table=self.restored, bucket=self.bucket, dynamodb=self.dynamodb, s3=self.s3
        )
        return dict(damage.damaged_sessions(restored))

    def undelete_objects(self) -> Iterator[None]:
        """Objects are never overwritten, so only those that were deleted since need anything."""
        for key, group in groupby(self._versions(), lambda version: version["Key"]):
            versions = list(group)
            markers = [it for it in versions if "Size" not in it]
            if not markers or all(it["LastModified"] < self.at - _MARGIN for it in markers):
                continue
            if any("Size" in it and it["LastModified"] <= self.at + _MARGIN for it in versions):
                for marker in markers if self.apply else ():
                    self.s3.delete_object(
                        Bucket=self.bucket, Key=key, VersionId=marker["VersionId"]
                    )
                yield

    def put_items_back(self) -> Iterator[None]:
        for item in self._scan(self.restored):
            live = self._get(self.table, item)
            # Scheduler is not recovered. A schedule gets a new entry when it is resumed.
            if _scheduler_entry(item) not in (None, _scheduler_entry(live)):
                schedule = _schedule(item)
                print(f"Schedule {schedule.schedule_id} of {schedule.tenant!r} comes back paused.")
                item = {**item, "paused": {"BOOL": True}}
            if live != item and not (live and _is_audit(item)):
                if self.apply:
                    self.dynamodb.put_item(TableName=self.table, Item=item)
                yield

    def delete_newer_items(self) -> Iterator[None]:
        for item in self._scan(self.table):
            if not _is_audit(item) and self._get(self.restored, item) is None:
                if self.apply:
                    self.dynamodb.delete_item(TableName=self.table, Key=_key(item))
                yield

    def cancel_unfinished_turns(self) -> Iterator[None]:
        """Such a turn may have gone on after the moment, and its commands would run twice."""
        table = self.table if self.apply else self.restored
        clients = {"dynamodb_client": self.dynamodb, "s3_client": self.s3}
        for head in self._scan(table):
            namespace, _, project = head["pk"]["S"].partition("/")
            if project != PROJECT or namespace.startswith("#"):
                continue
            store = DynamoDBSessionStore(table, self.bucket, Encoded(namespace), PROJECT, **clients)
            try:
                if session := store.blocking.find(Encoded(head["sk"]["S"])):
                    unfinished = TurnReader(session.records).ledger().unfinished
                    if unfinished and self.apply:
                        discard_unfinished(session)
                    yield from (None for _ in unfinished)
            except CorruptSessionError as error:
                print(
                    f"Session {head['sk']['S']} of {namespace} is damaged. {error}", file=sys.stderr
                )

    def _versions(self) -> Iterator[dict[str, Any]]:
        """A page lists versions and delete markers apart, and a key may span two pages."""
        for page in self.s3.get_paginator("list_object_versions").paginate(Bucket=self.bucket):
            both = [*page.get("Versions", []), *page.get("DeleteMarkers", [])]
            yield from sorted(both, key=lambda version: version["Key"])

    def _scan(self, table: str) -> Iterator[dict[str, Any]]:
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=table, ConsistentRead=True)
        items = (item for page in pages for item in page["Items"])
        return (
            it
            for it in items
            if damage.session_of(it["pk"]["S"], it["sk"]["S"]) not in self.skipped
        )

    def _get(self, table: str, item: dict[str, Any]) -> Any:
        return self.dynamodb.get_item(TableName=table, Key=_key(item), ConsistentRead=True).get(
            "Item"
        )


def _key(item: dict[str, Any]) -> dict[str, Any]:
    return {"pk": item["pk"], "sk": item["sk"]}


def _is_audit(item: dict[str, Any]) -> bool:
    """The trail does not go back. It says what happened since, and so what must be repeated."""
    return bool(item["pk"]["S"].startswith(TRAIL.prefix))


def _schedule(item: dict[str, Any]) -> Schedule:
    return Schedule(**json.loads(item["schedule"]["S"]))


def _scheduler_entry(item: dict[str, Any] | None) -> str | None:
    """None unless the item is a schedule that is not paused."""
    if not (item and item["pk"]["S"].startswith(SCHEDULES.prefix) and "schedule" in item):
        return None
    schedule = _schedule(item)
    return None if item.get("paused", {}).get("BOOL", schedule.paused) else schedule.entry


def main(
    table: Annotated[str, typer.Option(help="The data stack's TableName.")],
    bucket: Annotated[str, typer.Option(help="The data stack's BucketName.")],
    restored: Annotated[str, typer.Option(help="The table that the point-in-time restore made.")],
    at: Annotated[
        datetime, typer.Option(formats=["%Y-%m-%dT%H:%M:%S%z"], help="The moment of that restore.")
    ],
    apply: Annotated[bool, typer.Option(help="Without it, the changes are only counted.")] = False,
    skip_damaged: Annotated[
        bool, typer.Option(help="Leave the sessions that cannot come back whole as they are now.")
    ] = False,
) -> None:
    """Return a stage's table and bucket to one moment. See docs/data.md."""
    config = Config(retries={"mode": "standard", "total_max_attempts": 10})
    try:
        with explained("The recovery"):
            dynamodb, s3 = (
                boto3.client("dynamodb", config=config),
                boto3.client("s3", config=config),
            )
            recovery = Recovery(dynamodb, s3, table, restored, bucket, at, apply)
            recovery.check()
            damaged = recovery.damaged_sessions()
            for it, fault in damaged.items():
                print(f"Session {it.session} of {it.namespace} cannot come back whole. {fault}")
            if damaged and not skip_damaged:
                raise BatonError(_DAMAGED)
            recovery = replace(recovery, skipped=frozenset(damaged))
            # Objects go first, so that no item ever names one that is missing.
            _count("Deleted objects to bring back", recovery.undelete_objects())
            _count("Items to put back", recovery.put_items_back())
            _count("Newer items to delete", recovery.delete_newer_items())
            _count("Unfinished turns to cancel", recovery.cancel_unfinished_turns())
    except (BatonError, SessionStoreError) as error:
        sys.exit(str(error))
    print("Done." if apply else "Nothing was changed. Add --apply to make these changes.")


def _count(label: str, changes: Iterator[None]) -> None:
    total = 0
    for total, _ in enumerate(changes, 1):
        if total % 1000 == 0:
            print(f"{label}: {total:,} so far", file=sys.stderr)
    print(f"{label}: {total:,}")
