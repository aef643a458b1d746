"""Counts and prices what boto3 clients do, and makes each request take a set time longer."""

import threading
import time
from typing import Any

from baton.local.emulator import Emulator
from benchmarks import prices
from benchmarks.prices import Item


class Meter:
    """
    Attributes:
        round_trips: The longest chain of requests in which each waited for the one before.
        overhead: Seconds that pricing took, which a timing should leave out.
    """

    def __init__(self, emulator: Emulator, latency: float) -> None:
        self.dynamodb, self.s3 = emulator.client("dynamodb"), emulator.client("s3")
        self._unmetered = emulator.client("dynamodb")
        self._latency = latency
        self._lock = threading.Lock()
        self.reset()
        for client in (self.dynamodb, self.s3):
            client.meta.events.register("provide-client-params", self._before)
            client.meta.events.register("after-call", self._after)

    def reset(self) -> None:
        self.requests = self.round_trips = 0
        self.usd = self.overhead = 0.0

    def _before(self, params: dict[str, Any], context: dict[str, Any], **_: Any) -> None:
        context.update(params=params, before=self._written(params), depth=self.round_trips + 1)
        time.sleep(self._latency)

    def _after(self, parsed: dict[str, Any], model: Any, context: dict[str, Any], **_: Any) -> None:
        usd = self._price(model.name, context["params"], context["before"], parsed)
        with self._lock:
            self.requests += 1
            self.round_trips = max(self.round_trips, context["depth"])
            self.usd += usd

    def _price(
        self, operation: str, params: dict[str, Any], before: list[Item], reply: dict[str, Any]
    ) -> float:
        match operation:
            case "PutObject" | "ListObjectsV2":
                return prices.S3_PUT_OR_LIST
            case "GetObject":
                return prices.S3_GET
            case "GetItem":
                return prices.READ_UNIT * prices.read_units([reply.get("Item", {})])
            case "Query":  # a projection is billed as the whole items
                whole = reply["Items"]
                if "ProjectionExpression" in params:
                    whole = self._fetch(params["TableName"], whole)
                return prices.READ_UNIT * prices.read_units(whole)
            case "TransactWriteItems" | "UpdateItem":
                doubled = operation == "TransactWriteItems"
                pairs = zip(before, self._written(params), strict=True)
                units = sum(prices.write_units(*pair, in_transaction=doubled) for pair in pairs)
                return prices.WRITE_UNIT * units
        raise NotImplementedError(f"No price for {operation}")

    def _written(self, params: dict[str, Any]) -> list[Item]:
        """The items that a request writes, as they are now."""
        bodies = [body for each in params.get("TransactItems", []) for body in each.values()]
        bodies += [params] * ("UpdateExpression" in params)
        keys = [body.get("Key") or body["Item"] for body in bodies]
        return self._fetch(bodies[0]["TableName"], keys) if bodies else []

    def _fetch(self, table: str, items: list[Item]) -> list[Item]:
        started = time.perf_counter()
        keys = ({"pk": item["pk"], "sk": item["sk"]} for item in items)
        found = [self._unmetered.get_item(TableName=table, Key=k).get("Item", {}) for k in keys]
        self.overhead += time.perf_counter() - started
        return found
