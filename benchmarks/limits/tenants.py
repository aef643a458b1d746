"""What is not one session's history or files: usage, and the largest request."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from baton.local.stack import STORAGE
from benchmarks.limits import workspaces
from benchmarks.limits.measuring import Meter, measured_stack
from lambdas.service.schemas import MAX_BODY_BYTES
from lambdas.tenants import daily_totals, directory
from lambdas.tenants.usage import MAX_ROWS, MAX_TENANTS, ROW, Amount

DAY = "2026-01-01"


def tenants() -> Meter:
    with measured_stack() as meter:
        _largest_prompt(meter)
        _usage(meter)
    return meter


def _largest_prompt(meter: Meter) -> None:
    session_id = meter.rig.session().id
    body = {"prompt": workspaces.text(MAX_BODY_BYTES * 9 // 10).decode(errors="ignore")}
    with meter.undone(session_id):
        meter.request("A prompt of 4 MiB", "POST", f"/sessions/{session_id}/turns", 202, json=body)


def add_usage(meter: Meter, tenants: Iterable[str], users: int) -> None:
    """Each row is another user's, so a report has as many groups as it can."""

    def items() -> Iterator[dict[str, Any]]:
        numbers = {name: {"N": "12"} for name in Amount().numbers}
        for tenant in tenants:
            yield _texts(**directory._TENANTS.key(tenant), active_on=DAY)
            for user in (f"{tenant}-{number}" for number in range(users)):
                key = daily_totals.USAGE.key(f"{ROW}{DAY}//{user}", tenant)
                yield _texts(**key, spender=json.dumps([None, user])) | numbers

    puts = ({"PutRequest": {"Item": item}} for item in items())
    while batch := list(islice(puts, 25)):
        request = {STORAGE.table_name: batch}
        meter.rig.stack.emulator.call("DynamoDB_20120810.BatchWriteItem", RequestItems=request)


def _usage(meter: Meter) -> None:
    add_usage(meter, (f"tenant-{it}" for it in range(MAX_TENANTS - 1)), MAX_ROWS // MAX_TENANTS)
    query = {"from": DAY, "to": DAY, "group_by": "user", "tenants": "all"}
    name = f"Usage: {MAX_ROWS:,} rows of {MAX_TENANTS:,} tenants"
    reply = meter.request(name, "GET", "/usage", 200, params=query)
    assert reply.json()["total"]["turns"] > 11 * MAX_ROWS


def _texts(**attributes: str) -> dict[str, Any]:
    return {name: {"S": text} for name, text in attributes.items()}
