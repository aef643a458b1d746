"""A Lambda handler for the table's stream and for a daily schedule."""

import os
import random
import re
from collections.abc import Iterator
from typing import Any

from . import sweep
from .backend import Backend, default_client
from .keys import PART, Address


def handler(event: dict[str, Any], context: object = None) -> dict[str, int]:
    """Purge the sessions that stream records name; for any other event, sweep every namespace."""
    backend = Backend(
        table=os.environ["BATON_TABLE_NAME"],
        bucket=os.environ["BATON_BUCKET_NAME"],
        dynamodb=default_client("dynamodb"),
        s3=default_client("s3"),
    )
    if "Records" in event:
        removed = set(_removed_heads(event["Records"]))
        return {"purged": sum(sweep.purge_remains(backend, each) for each in removed), "skipped": 0}
    namespaces = list(sweep.namespaces(backend))
    random.shuffle(namespaces)  # so that a run that times out does not always starve the same ones
    reports = [sweep.sweep(backend, namespace) for namespace in namespaces]
    return {
        "purged": sum(report.purged_generations for report in reports),
        "skipped": sum(len(report.skipped) for report in reports),
    }


def _removed_heads(records: list[dict[str, Any]]) -> Iterator[Address]:
    for record in records:
        keys = record["dynamodb"]["Keys"]
        match = re.fullmatch(f"({PART})/({PART}) ({PART})", f"{keys['pk']['S']} {keys['sk']['S']}")
        if match and record["eventName"] == "REMOVE":
            yield Address(*match.groups())
