"""Reads what a worker stored ahead of its CLI, which counts only after a crash. No I/O."""

from collections.abc import Iterable
from typing import Any

from lambdas.turns.transcript import marks
from lambdas.turns.transcript.entries import Entry, blocks, calls_in, results_in
from lambdas.turns.transcript.lineage import is_chained


def never_mirrored(history: Iterable[Entry], session_id: str) -> list[Entry]:
    """The copied messages that `history` lacks, as entries to follow it."""
    lost: dict[str, Entry] = {}
    parent = None
    for entry in history:
        if entry.get("type") == marks.AHEAD:
            lost |= {it["uuid"]: it for it in entry["entries"]}
        elif is_chained(entry):
            parent = entry["uuid"]
            if lost and not drop_through(lost, parent) and _goes_on(entry):
                lost.clear()  # the CLI took them back, as it does with a broken stream's
    entries = []
    for uuid, entry in lost.items():
        entries.append({**entry, "parentUuid": parent, "sessionId": session_id})
        parent = uuid
    return entries


def drop_through(entries: dict[str, Any], uuid: str) -> bool:
    """The CLI mirrors in order, so what came before `uuid` will not follow."""
    found = uuid in entries
    while uuid in entries:
        del entries[next(iter(entries))]
    return found


def _goes_on(entry: Entry) -> bool:
    says = entry["type"] == "assistant" and (blocks(entry, "text") or calls_in([entry]))
    return bool(says or results_in([entry]) or marks.TURN in entry)
