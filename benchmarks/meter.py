"""Turns boto3's requests into what AWS would bill, from the real sizes of the items."""

import re
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from benchmarks import prices
from benchmarks.prices import Item

Json = dict[str, Any]

_WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems", "BatchWriteItem")
_FLAT = {
    "PutObject": (prices.S3_WRITES, 1),
    "CopyObject": (prices.S3_WRITES, 1),
    "ListObjectsV2": (prices.S3_WRITES, 1),
    "GetObject": (prices.S3_READS, 1),
    "HeadObject": (prices.S3_READS, 1),
    "HeadBucket": (prices.S3_READS, 1),
    # Lambda then receives the message and deletes it.
    "SendMessage": (prices.SQS_REQUESTS, 3),
    "GetSecretValue": (prices.SECRET_READS, 1),
    "ChangeMessageVisibility": (prices.SQS_REQUESTS, 1),
}
# An invocation is billed where it runs.
_FREE = ("AssumeRole", "DeleteObject", "DeleteObjects", "GetParameter", "GetParameters", "Invoke")


class Charge(NamedTuple):
    unit: str
    amount: float
    record: str = ""


class PricedRequest(NamedTuple):
    operation: str
    charges: list[Charge]
    function: str = ""


def usd(charges: Iterable[Charge]) -> float:
    return sum(charge.amount * prices.USD[charge.unit] for charge in charges)


class Meter:
    """botocore event handlers that pass each request, priced, to `note`.

    Attributes:
        overhead: Seconds spent on looking at items, which a timing should leave out.
    """

    def __init__(self, unmetered_dynamodb: Any, note: Callable[[PricedRequest], None]) -> None:
        self._dynamodb = unmetered_dynamodb
        self._note = note
        self.overhead = 0.0
        self.handlers: list[Any] = [
            ("provide-client-params", self._before),
            ("after-call", self._after),
        ]

    def _before(self, params: Json, model: Any, context: Json, **_: Any) -> None:
        written = _written(params) if model.name in _WRITES else []
        context["meter"] = params, written, self._current(written)

    def _after(self, parsed: Json, model: Any, context: Json, **_: Any) -> None:
        params, written, before = context["meter"]
        if model.name in _WRITES:
            charges = self._writes(written, before, model.name == "TransactWriteItems")
        elif model.service_model.service_name == "dynamodb":
            charges = self._reads(model.name, params, parsed)
        elif model.name == "PutEvents":
            charges = [Charge(prices.EVENTS, len(params["Entries"]))]
        else:
            charges = [] if model.name in _FREE else [Charge(*_FLAT[model.name])]
        self._note(PricedRequest(model.name, charges))

    def _writes(
        self, written: list[tuple[str, Item]], before: list[Item], doubled: bool
    ) -> list[Charge]:
        charges = []
        for (_, sent), old, new in zip(written, before, self._current(written), strict=True):
            units = prices.write_units(old, sent, new, in_transaction=doubled)
            charges.append(Charge(prices.WRITE_UNITS, units, record_of(sent)))
            if units := prices.index_units(old, new):
                charges.append(Charge(prices.WRITE_UNITS, units, "index"))
        return charges

    def _reads(self, operation: str, params: Json, reply: Json) -> list[Charge]:
        def charge(items: list[Item], asked: Json, record: str) -> Charge:
            units = prices.read_units(items, consistent=asked.get("ConsistentRead", False))
            return Charge(prices.READ_UNITS, units, record)

        if "FilterExpression" in params or params.get("Select") == "COUNT":
            raise NotImplementedError("The reply does not show all that was read.")
        if operation == "BatchGetItem":
            [(table, asked)] = params["RequestItems"].items()
            found = self._current([(table, key) for key in asked["Keys"]])
            pairs = zip(asked["Keys"], found, strict=True)
            return [charge([item], asked, record_of(key)) for key, item in pairs]
        items = [reply["Item"]] if "Item" in reply else reply.get("Items", [])
        if "ProjectionExpression" in params and "IndexName" not in params:  # billed whole
            known = params.get("Key") or {"pk": params["ExpressionAttributeValues"].get(":pk")}
            items = self._current([(params["TableName"], known | it) for it in items])
        if "IndexName" in params:
            return [charge(items, params, "index")]
        if key := params.get("Key") or next(iter(items), None):
            return [charge(items, params, record_of(key))]
        prefixes = (it.get("S", "") for it in params.get("ExpressionAttributeValues", {}).values())
        prefix = next((each for each in prefixes if each[1:2] == "/"), "nothing")
        return [charge(items, params, record_of({"pk": {"S": ""}, "sk": {"S": prefix}}))]

    def _current(self, wanted: list[tuple[str, Item]]) -> list[Item]:
        """In one request, because a slower write changes how a function batches its next."""
        started = time.perf_counter()
        found: dict[tuple[str, str], Item] = {}
        for start in range(0, len(wanted), 100):
            keys = [{"pk": it["pk"], "sk": it["sk"]} for _, it in wanted[start : start + 100]]
            reply = self._dynamodb.batch_get_item(RequestItems={wanted[0][0]: {"Keys": keys}})
            found |= {_key(item): item for items in reply["Responses"].values() for item in items}
        self.overhead += time.perf_counter() - started
        return [found.get(_key(item), {}) for _, item in wanted]


def _key(item: Item) -> tuple[str, str]:
    return item["pk"]["S"], item["sk"]["S"]


def record_of(key: Item) -> str:
    """The kind of item that a key names. docs/storage.md has the layout."""
    partition, name = _key(key)
    if own := re.search(r"#([a-z]+)", partition):  # usage, the outbox, a budget or a group
        return own[1]
    if re.fullmatch(r"[^/]+/[^/#]+", partition) and re.fullmatch(r"[0-9a-f-]{36}", name):
        return "head"
    kinds = {"c/": "transcript", "s/": "subpath", "g/": "group"}
    return kinds.get(name[:2]) or re.split(r"[^a-z]", name.removeprefix("r/"))[0] or "other"


def _written(params: Json) -> list[tuple[str, Item]]:
    """Each table and item, or key, that a request writes."""
    bodies = [body for each in params.get("TransactItems", []) for body in each.values()]
    for table, requests in params.get("RequestItems", {}).items():
        bodies += [{"TableName": table, **body} for each in requests for body in each.values()]
    return [(it["TableName"], it.get("Key") or it["Item"]) for it in bodies or [params]]


class SlowClients:
    """Metered clients of this process, each of whose requests takes a set time longer.

    Attributes:
        round_trips: The longest chain of requests in which each waited for the one before.
    """

    def __init__(self, client: Callable[[str], Any], latency: float) -> None:
        self.dynamodb, self.s3 = client("dynamodb"), client("s3")
        self.meter = Meter(client("dynamodb"), lambda request: self.requests.append(request))
        self._latency = latency
        self._lock = threading.Lock()
        self.reset()
        own = [("provide-client-params", self._before), ("after-call", self._after)]
        for each in (self.dynamodb, self.s3):
            for event, handler in (*self.meter.handlers, *own):
                each.meta.events.register(event, handler)

    def reset(self) -> None:
        self.requests: list[PricedRequest] = []
        self.round_trips = 0
        self.meter.overhead = 0

    def _before(self, context: Json, **_: Any) -> None:
        context["depth"] = self.round_trips + 1
        time.sleep(self._latency)

    def _after(self, context: Json, **_: Any) -> None:
        with self._lock:
            self.round_trips = max(self.round_trips, context["depth"])
