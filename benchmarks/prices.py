"""What DynamoDB and S3 bill for a request, at us-east-1 list prices."""

import math
from typing import Any

WRITE_UNIT, READ_UNIT = 0.625e-6, 0.125e-6
S3_PUT_OR_LIST, S3_GET = 5e-6, 0.4e-6

Item = dict[str, dict[str, Any]]


def size(item: Item) -> int:
    """Of an item with string, number and binary attributes, in DynamoDB's wire format."""
    total = 0
    for name, attribute in item.items():
        [(kind, value)] = attribute.items()
        raw = value.encode() if isinstance(value, str) else value
        total += len(name) + (len(raw) // 2 + 2 if kind == "N" else len(raw))
    return total


def read_units(items: list[Item]) -> int:
    """Strongly consistent."""
    return max(1, math.ceil(sum(map(size, items)) / 4096))


def write_units(before: Item, after: Item, *, in_transaction: bool) -> int:
    own = max(1, math.ceil(max(size(before), size(after)) / 1024)) * (1 + in_transaction)
    # A changed index key is a delete and a put in the index.
    old, new = before.get("listed_at"), after.get("listed_at")
    return own + (0 if old == new else bool(old) + bool(new))
