"""Reads the files that earlier releases stored. Nothing is written in these forms."""

import base64
from collections.abc import Iterable, Mapping
from itertools import islice

from lambdas.files import merging
from lambdas.files.models import DIRECTORY_MODE, File, Location, StoredFile
from lambdas.files.trees import Tree
from lambdas.turns.models import Turn
from store_adapter import Delete, Record, Records

_CHANGES_PER_COMMIT = 90


def is_format_1(root: Record | None) -> bool:
    """Each path then has a record of its own, and the directory's holds only totals."""
    return root is not None and isinstance(root.value, list)


def tree_in_format_1(records: Records, area: str) -> Tree:
    """It could hold both a file `e` and a file `e/inner`. The first gets a conflict's name."""
    found = {it.file.path: it for it in map(_stored, _paths(records, area))}
    files = {path: it.file for path, it in found.items()}
    placed = files | merging.moved_aside(files)
    return Tree(recent={it.path: StoredFile(it, found[path].source) for path, it in placed.items()})


def clear_format_1(records: Records, area: str) -> None:
    """Remove the paths' records, once a write has taken their place."""
    deletions = (Delete(record.name) for record in _paths(records, area))
    while batch := list(islice(deletions, _CHANGES_PER_COMMIT)):
        records.commit(*batch)


def snapshot_in_format_2(
    records: Records, turn: Turn, before: Tree, others: Iterable[Record], now: Mapping[str, Tree]
) -> dict[str, Tree]:
    """It has only the workspace before the turn. The other parts follow from the files' dates."""
    later = [it for it in others if it.value["turn_id"] > turn.turn_id]
    following = min(later, key=lambda it: it.value["turn_id"], default=None)
    workspace = Tree.read(records, following) if following else now["workspace"]

    def as_of(when: str | None, tree: Tree, earlier: Tree) -> Tree:
        newer = (path for path, it in tree.files.items() if when and it.modified_at > when)
        return tree.amended({path: earlier.entries.get(path) for path in newer})

    return {
        "before/workspace": before,
        "before/spill": as_of(turn.started_at, now["spill"], Tree()),
        "after/spill": as_of(turn.finished_at, now["spill"], Tree()),
        "after/workspace": as_of(turn.finished_at, workspace, before),
    }


def _paths(records: Records, area: str) -> Iterable[Record]:
    """Formats 2 and 3 also put an empty record at the prefix itself."""
    return records.scan(f"{area}/", after=f"{area}/", page_size=1000)


def _stored(record: Record) -> StoredFile:
    value = record.value
    modes = {"file": 0o755 if value["executable"] else 0o644, "directory": DIRECTORY_MODE}
    fields = {**value, "mode": modes.get(value["kind"], 0)}
    file = File(*(fields[name] for name in File._fields))
    if record.attachment:
        return StoredFile(file, Location(record.attachment, 0, file.size))
    return StoredFile(file, base64.b64decode(value["inline"] or ""))
