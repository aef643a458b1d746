"""A table, a bucket and a clock of a test's own."""

import secrets
import time
from datetime import timedelta
from functools import cache

from baton.local.emulator import loopback_client
from store_adapter import DynamoDBSessionStore, create_resources
from tests.kit.faults import Faults

DAY = 24 * 3600
_plain = cache(loopback_client)  # no fault is injected into these, so every world shares them


def entry(uuid=None, **fields):
    return {"type": "user", **({"uuid": uuid} if uuid else {}), **fields}


def noise(size):
    """Text that compresses to about `size` bytes."""
    return secrets.token_urlsafe(size)


class World:
    def __init__(self, emulator):
        self.emulator = emulator
        self.name = f"t-{secrets.token_hex(6)}"
        self.now = time.time()
        self.dynamodb, self.s3 = _plain("dynamodb", emulator.url), _plain("s3", emulator.url)
        self.clients = {
            "dynamodb_client": emulator.client("dynamodb"),
            "s3_client": emulator.client("s3"),
        }
        self.faults = Faults(*self.clients.values())
        create_resources(self.name, self.name, self.dynamodb, self.s3)

    def host(self, **options):
        """A store that remembers nothing, as on a new Lambda environment."""
        defaults = {
            "project_key": "p",
            "clock": lambda: self.now,
            "retry_for": timedelta(seconds=5),
        }
        return DynamoDBSessionStore(self.name, self.name, **{**self.clients, **defaults, **options})

    def items(self, sort_prefix=""):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=self.name)
        found = [item for page in pages for item in page["Items"]]
        return sorted(
            (item for item in found if item["sk"]["S"].startswith(sort_prefix)),
            key=lambda item: (item["pk"]["S"], item["sk"]["S"]),
        )

    def objects(self):
        return [
            each["Key"] for each in self.s3.list_objects_v2(Bucket=self.name).get("Contents", [])
        ]

    def put(self, item):
        self.dynamodb.put_item(TableName=self.name, Item=item)

    def remove(self, item):
        self.dynamodb.delete_item(TableName=self.name, Key={"pk": item["pk"], "sk": item["sk"]})
