"""A session's files as they were before and after each turn.

A snapshot is a few copies of the directories' records, so it shares all of their content.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

from lambdas.files import merging, old_formats, rows
from lambdas.files.models import File, Listing, NoSnapshotError, StoredFile
from lambdas.files.rows import Difference, Row
from lambdas.files.store import MAX_RECENT, Files
from lambdas.files.trees import Tree
from lambdas.turns.models import Turn
from lambdas.turns.repository import TurnRepository
from store_adapter import Change, Delete, Put, Record, Records

AREAS = ("workspace", "spill")

Trees = Mapping[str, Tree]
"""A session's files at one moment, by area."""

# The sweep reads records in order of name, and these follow the directories' own. So it cannot miss
# an object that passes from a directory to a snapshot while it reads.
PREFIX = "undo/"
# The part whose record has the snapshot's own name. Release 2 stored no other.
_MAIN = "before/workspace"
_BASE = "base/workspace"


@dataclass(frozen=True)
class Snapshot:
    """One turn's files. A part is stored only once it differs from what it defaults to.

    | Part             | Holds                                          | Defaults to        |
    |------------------|------------------------------------------------|--------------------|
    | `before/<area>`  | The files when the turn started                | No files           |
    | `after/<area>`   | The files as its worker last saved or saw them | `before/<area>`    |
    | `base/workspace` | `before`, with the uploads during the turn     | `before/workspace` |
    """

    name: str
    turn_id: str
    parts: Mapping[str, Tree]

    @property
    def before(self) -> Trees:
        return {area: self.parts.get(f"before/{area}", Tree()) for area in AREAS}

    @property
    def after(self) -> Trees:
        return {area: self.parts.get(f"after/{area}", it) for area, it in self.before.items()}

    @property
    def base(self) -> Tree:
        """The workspace as it would be if the turn had changed nothing."""
        return self.parts.get(_BASE, self.parts[_MAIN])

    @property
    def version(self) -> object:
        return {part: tree.version for part, tree in self.parts.items()}

    def uploads_until(self, now: Tree) -> Difference:
        """Since the turn began. A file of the turn's that an upload moved aside is none of them."""
        after = self.after["workspace"]
        uploads = {
            **self.base.scanned_changes_since(self.before["workspace"]),
            **now.scanned_changes_since(after),
        }

        def was_moved_aside(file: File) -> bool:
            name = merging.name_before_conflict(file.path)
            contested = name != file.path and name in uploads
            return contested and any(file.matches(after.files.get(it)) for it in (name, file.path))

        return {path: it for path, it in uploads.items() if not (it and was_moved_aside(it.file))}

    def with_save(self, area: str, found: Tree, saved: Tree) -> Self:
        """The turn's worker replaces the tree that it `found` in the store with `saved`."""
        parts, last = dict(self.parts), self.after[area]
        if area == "workspace" and (uploads := found.changes_since(last)):
            parts[_BASE] = self.base.amended(uploads)
        if not saved.is_same(last):
            parts[f"after/{area}"] = saved
        return replace(self, parts=parts)

    def writes(self, stored: "Snapshot | None") -> list[Put]:
        """The records that differ from those of `stored`."""
        known = stored.parts if stored else {}
        return [
            tree.put(self._record_name(part), turn_id=self.turn_id, tracked=True)
            for part, tree in self.parts.items()
            if tree is not known.get(part)
        ]

    def _record_name(self, part: str) -> str:
        return self.name if part == _MAIN else f"{self.name}/{part}"


def begin(
    records: Records, turn: Turn, loading: Iterable[tuple[str, Tree]], keep: int
) -> tuple[Snapshot | None, list[Change]]:
    """The turn's snapshot as an invocation starts, and the changes that store it.

    Turns take `keep` names in rotation, so a new snapshot replaces the oldest. `loading` gives
    each area's files, and can read them while this reads the old snapshot.
    """
    name = f"{PREFIX}{turn.number % keep:02d}"
    found, files = _found(records, name), dict(loading)
    if turn.started_at is None:
        parts = {f"before/{area}": it for area, it in files.items() if it.entries}
        snapshot = Snapshot(name, turn.turn_id, {**parts, _MAIN: files["workspace"]})
        puts = snapshot.writes(None)
        return snapshot, [*puts, *map(Delete, found.keys() - {put.name for put in puts})]
    # The name is another if `keep` has changed since the turn started.
    stored = _read(records, turn, found) or _read(records, turn, _found(records, PREFIX))
    if stored is None or ((own := found.get(stored.name)) and not own.value.get("tracked", True)):
        return None, []  # an earlier release started the turn
    snapshot = stored
    for area, tree in files.items():
        snapshot = snapshot.with_save(area, tree, tree)
    return snapshot, [*snapshot.writes(stored)]


def find(records: Records, turn: Turn) -> Snapshot:
    found = _found(records, PREFIX)
    if (snapshot := _read(records, turn, found)) is None:
        raise NoSnapshotError(
            "That turn's files are not kept: it is older than the newest max_snapshots turns, it"
            " never started, or release 1 ran it."
        )
    if found[snapshot.name].value.get("tracked"):
        return snapshot
    known = snapshot.parts[_MAIN], found.values(), current(records)
    return replace(snapshot, parts=old_formats.snapshot_in_format_2(records, turn, *known))


def work_in_progress(records: Records) -> Listing:
    """The files that the session's unfinished turn has written so far."""
    turn = TurnRepository(records).oldest_unfinished()[1]
    if not (turn and turn.started_at and (it := _read(records, turn, _found(records, PREFIX)))):
        return {}
    changed = it.after["workspace"].changes_since(it.base)
    return {path: stored.file for path, stored in changed.items() if stored}


def version_of(records: Records, path: str, sha256: str) -> StoredFile | None:
    """A file with that content, if a turn that stands, and still has its snapshot, left it so."""
    left = (it for it in records.scan(PREFIX) if it.name.endswith("/after/workspace"))
    for record in sorted(left, key=lambda it: it.value["turn_id"], reverse=True):
        if (found := Tree.read(records, record).get(path)) and found.file.sha256 == sha256:
            turn = TurnRepository(records).turn(record.value["turn_id"])
            if turn and not turn.rewound:
                return found
    return None


def current(records: Records) -> Trees:
    return {area: Files(records, area).load().tree for area in AREAS}


def restoring(records: Records, wanted: Callable[[Trees], Trees]) -> list[Change]:
    """The changes that put back the files that are `wanted`, given those of now.

    They conflict if the files change before their commit.
    """
    versions = {area: Files(records, area).load() for area in AREAS}
    changes: list[Change] = []
    for area, tree in wanted({area: it.tree for area, it in versions.items()}).items():
        if not tree.is_same(versions[area].tree):
            if len(tree.recent) > MAX_RECENT:
                tree = tree.without_recent(records)
            changes.append(versions[area].replacing(area, tree))
    return changes


def with_uploads(tree: Tree, changed: Difference) -> Tree:
    """`tree` with what was added or replaced. A file in the way of a directory is renamed."""
    if not (uploads := {path: it for path, it in changed.items() if it}):
        return tree
    tree = tree.amended(uploads)
    near = {path: it for path, it in rows.parsed(_near_a_clash(tree.scan())).items() if it}
    moved: dict[str, StoredFile | None] = {}
    for path, file in merging.moved_aside({it: near[it].file for it in near}).items():
        moved |= {path: None, file.path: StoredFile(file, near[path].source)}
    return tree.amended(moved)


def _near_a_clash(in_order: Iterable[Row]) -> Iterator[Row]:
    """Each row that another lies below, with that other, and any that has a conflict's name."""
    starts: list[Row] = []  # those whose paths begin this one's
    for row in in_order:
        path = row[0]
        while starts and not path.startswith(starts[-1][0]):
            starts.pop()
        if starts and (above := [it for it in starts if path[len(it[0])] == "/"]):
            starts = [it for it in starts if it not in above]
            yield from (*above, row)
        elif merging.CONFLICT in path:
            yield row
        starts.append(row)


def _found(records: Records, prefix: str) -> dict[str, Record]:
    return {record.name: record for record in records.scan(prefix)}


def _read(records: Records, turn: Turn, found: Mapping[str, Record]) -> Snapshot | None:
    own = {name: it for name, it in found.items() if it.value["turn_id"] == turn.turn_id}
    name = min(own, default="")
    if name.count("/") != 1:
        return None
    parts = {key[len(name) + 1 :] or _MAIN: Tree.read(records, it) for key, it in own.items()}
    return Snapshot(name, turn.turn_id, parts)
