"""Requests that must not grow with a session's length, its files, or a tenant's sessions."""

import json
import random
import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from baton.local.stack import STORAGE
from benchmarks import prices, recording
from benchmarks.metered import Measurement, Metered, metered, stored
from benchmarks.report import Targets, table
from tests.kit.director import bash, echo
from tests.kit.isolation import isolate
from tests.kit.rig import Rig

FILES, FILE_BYTES = 5000, 5000
SESSIONS = 10_000
PROJECT_FILES, PROJECT_TURNS = 50_000, 5
# What a follower reads depends on how long the turn takes, not on what the session holds.
RUNNERS = ("dispatcher", "worker")
_HISTORY = prices.READ_UNITS, "transcript"


def history_reads(stack: Metered) -> dict[int, Measurement]:
    """A warm worker's tenth turn and its 400th. Copies of the first ten stand for those between."""
    rig, dice, results = stack.rig, random.Random(1), {}
    session = rig.session()

    def measured() -> Measurement:
        rig.complete(session, *recording.three_tools(dice))
        with stack.measure() as result:
            rig.complete(session, *recording.three_tools(dice))
        return result

    for _ in range(8):
        rig.complete(session, *recording.three_tools(dice))
    results[10] = measured()
    handle = stored(rig, session.id)
    ten: Any = handle.load()
    per_append = len(ten) // 50  # a turn makes about five
    for number in range(39):
        more: Any = recording.copy(ten, number)
        for start in range(0, len(more), per_append):
            handle.append(more[start : start + per_append])
    results[400] = measured()
    return results


def history_units(result: Measurement) -> float:
    charges = (it for each in result.requests if each.function == "worker" for it in each.charges)
    return sum(it.amount for it in charges if (it.unit, it.record) == _HISTORY)


def make_files(count: int) -> Any:
    """A tool call that writes files of random text, 20 to a directory."""
    script = f"""
import os
for n in range({count}):
    os.makedirs(str(n // 20), exist_ok=True)
    open(f"{{n // 20}}/{{n}}.txt", "w").write(os.urandom({FILE_BYTES // 2}).hex())
"""
    return bash(f"python3 -c '{script}'")


def large_project(stack: Metered) -> tuple[Measurement, dict[str, float]]:
    """A warm turn that changes one file, and the seconds from the POST to a turn's end."""
    rig, seconds = stack.rig, []
    session = rig.session(max_workspace_files=100_000)
    rig.complete(session, make_files(PROJECT_FILES), "done")
    rig.replace_workers()
    for number in range(1 + PROJECT_TURNS):
        with stack.measure() as result:
            started = time.monotonic()
            turn = rig.complete(session, bash(f"echo {number} > 0/1.txt"), "done")
            seconds.append(time.monotonic() - started)
        assert [each.path for each in session.changes(turn)] == ["0/1.txt"]
    session.delete()
    return result, {"cold": seconds[0], "warm": statistics.median(seconds[1:])}


def many_files(stack: Metered) -> dict[str, Measurement]:
    rig, results = stack.rig, {}
    session = rig.session()
    rig.complete(session, make_files(FILES), "done")
    rig.replace_workers()
    with stack.measure() as results["A cold turn that reads every file"]:
        counted = rig.complete(session, bash("cat */*.txt | wc -c"), echo)
    assert counted.result == str(FILES * FILE_BYTES)
    with stack.measure() as results["A turn that changes one"]:
        changing = rig.complete(session, bash("echo changed > 0/1.txt"), "done")
    with stack.measure() as results["A fork"]:
        fork = session.fork()
    assert fork.get_file("0/1.txt") == b"changed\n"
    session.rewind(changing)
    assert len(session.get_file("0/1.txt")) == FILE_BYTES
    return results


def snapshot_requests(result: Measurement) -> int:
    """Every request that touches a snapshot, though one that the turn makes anyway adds nothing."""
    return sum(any(it.record == "undo" for it in each.charges) for each in result.requests)


def one_users_newest(stack: Metered) -> Measurement:
    """The user's sessions are the tenant's oldest. The others are copies of one, item by item."""
    rig = stack.rig
    own = [rig.client.create_session(user="wanted").id for _ in range(25)]
    other = rig.client.create_session(user="other").id
    clones(rig, rig.items(other), other, SESSIONS)
    with stack.measure() as result:
        page = rig.http.get("/sessions", params={"user": "wanted", "limit": 20}).json()
    assert [each["session_id"] for each in page["items"]] == own[:-21:-1], json.dumps(page)
    return result


def clones(rig: Rig, items: list[Any], session_id: str, count: int) -> list[str]:
    """The ids of that many copies of a session's `items`. Its objects in S3 are not copied."""
    ids, dynamodb = [str(uuid.uuid4()) for _ in range(count)], rig.stack.emulator.client("dynamodb")
    puts = [{"PutRequest": {"Item": it}} for new in ids for it in _renamed(items, session_id, new)]

    def write(start: int) -> None:
        dynamodb.batch_write_item(RequestItems={STORAGE.table_name: puts[start : start + 25]})

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(write, range(0, len(puts), 25)))
    return ids


def _renamed(value: Any, old: str, new: str) -> Any:
    if isinstance(value, list):
        return [_renamed(each, old, new) for each in value]
    if isinstance(value, dict):
        return {name: _renamed(each, old, new) for name, each in value.items()}
    return value.replace(old, new) if isinstance(value, str) else value


def main() -> None:
    with metered() as stack:
        files = many_files(stack)
        project, seconds = large_project(stack)
        turns = history_reads(stack)
        listing = one_users_newest(stack)
    cold, changing, fork = files.values()
    counts = {
        f"Turn {number} on a warm worker": result.operations(*RUNNERS)
        for number, result in turns.items()
    }
    for name, result in files.items():
        functions = ["api"] if result is fork else RUNNERS
        counts[f"{name}, with {FILES:,} files"] = result.operations(*functions)
    one_changed = f"A warm turn that changes one of {PROJECT_FILES:,} files"
    counts[one_changed] = project.operations(*RUNNERS)
    counts[f"One user's 20 newest of {SESSIONS:,} sessions"] = listing.operations("api")
    rows = (
        (name, each.total(), ", ".join(f"{n} {kind}" for kind, n in each.most_common()))
        for name, each in counts.items()
    )
    table("Requests, less a follower's", ["", "Requests", "Of which"], rows)
    units = {number: history_units(result) for number, result in turns.items()}
    table("A warm worker's reads of history", ["Turn", "Read units"], units.items())
    rounded = ((worker, f"{it:.1f}") for worker, it in seconds.items())
    table(f"Changing one of {PROJECT_FILES:,} files", ["Worker", "Seconds"], rounded)

    targets = Targets()
    targets.at_most(f"{one_changed}: seconds", seconds["warm"], 3)
    targets.at_most(f"{one_changed}: requests", counts[one_changed].total(), 45)
    growth = max(units[400], 1) / max(units[10], 1)  # none and none is no growth
    targets.at_most("Reads of history at turn 400 ÷ at turn 10", growth, 1.5)
    targets.at_most("Requests of the cold turn", cold.operations(*RUNNERS).total(), 100)
    targets.at_most("Requests of the fork", fork.operations("api").total(), 300)
    targets.at_most("Requests for the turn's snapshot", snapshot_requests(changing), 3)
    targets.at_most("Requests to list one user's sessions", listing.operations("api").total(), 3)
    targets.finish()


if __name__ == "__main__":
    isolate()
    main()
