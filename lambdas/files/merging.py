"""Merges changes into a directory that someone else has changed meanwhile. No I/O.

What is already stored keeps its path, because its writer has been told that it is there.
"""

import os
import re
from collections.abc import Container, Iterable, Mapping
from itertools import count
from posixpath import splitext
from typing import NamedTuple

from lambdas.files.folders import Folders
from lambdas.files.limits import require_short_path
from lambdas.files.models import (
    MAX_NAME_BYTES,
    File,
    Listing,
    PathConflictError,
    WouldReplaceError,
)

CONFLICT = ".conflict-"

Changes = Mapping[str, File | None]
"""None deletes a path."""


class Conflict(NamedTuple):
    path: str
    kept_as: str | None = None

    @property
    def message(self) -> str:
        fate = f"was kept as {self.kept_as!r}" if self.kept_as else "was undone"
        return f"Someone else changed {self.path!r} first, so the agent's change {fate}."


class Merged(NamedTuple):
    files: Listing
    conflicts: list[Conflict]


def merge(base: Listing, changes: Changes, current: Listing) -> Merged:
    """Apply to `current` the `changes` that were made to `base`. Both of two edits are kept."""
    existing, incoming, conflicts = dict(current), {}, []
    for path, ours in changes.items():
        theirs = current.get(path)
        if theirs is None or theirs == base.get(path):
            existing.pop(path, None)
        elif theirs.matches(ours):
            continue
        elif ours is None:  # an edit wins over a deletion
            conflicts.append(Conflict(path))
            continue
        if ours:
            incoming[path] = ours
    files, moves = _joined(existing, incoming)
    return Merged(files, conflicts + moves)


def with_uploads(current: Listing, uploads: Listing, *, replace: bool = True) -> Listing:
    """`current` after `uploads`, each of which replaces a file or an empty directory.

    Without `replace`, an upload may still repeat a file's content, so that it is safe to retry.
    """
    if clashes := obstacles(uploads, current):
        raise PathConflictError(f"{_named(clashes)}: that path is a directory.")
    old = {it: current[it] for it in current.keys() & uploads if current[it].kind != "directory"}
    directories = {path for path in old if uploads[path].kind == "directory"}
    if clashes := directories | obstacles(current, uploads):
        raise PathConflictError(f"{_named(clashes)}: that path is a file, not a directory.")
    if not replace and (lost := {it for it in old if old[it].sha256 != uploads[it].sha256}):
        raise WouldReplaceError(f"That would replace {_named(lost)}.")
    return {**current, **uploads}


def _named(paths: set[str]) -> str:
    more = f" and {len(paths) - 10:,} more" if len(paths) > 10 else ""
    return ", ".join(map(repr, sorted(paths)[:10])) + more


def obstacles(files: Listing, others: Listing) -> set[str]:
    """The files and links in `files` that lie where `others` need a directory."""
    return {it for it in Folders(others) if it in files and files[it].kind != "directory"}


def moved_aside(files: Listing, paths: Iterable[str] = ()) -> dict[str, File]:
    """New names for `paths`, and for each file whose name is a directory's, as `e` beside `e/f`."""
    moving, moved = sorted({*paths, *obstacles(files, files)}), {}
    if not moving:
        return {}
    taken, folders = set(files), Folders(files)
    for path in moving:
        moved[path] = files[path]._replace(path=_conflict_name(path, taken, folders))
        taken.add(moved[path].path)
    return moved


def name_before_conflict(path: str) -> str:
    return re.sub(rf"{re.escape(CONFLICT)}\d+(?=(\.[^./]*)?\Z)", "", path)


def _joined(existing: Listing, incoming: Listing) -> Merged:
    """Both sets of files. An incoming file or directory is renamed if its name is in use."""
    shared = existing.keys() & incoming.keys()
    clashes = {
        path for path in shared if {existing[path].kind, incoming[path].kind} != {"directory"}
    }
    clashes |= obstacles(existing, incoming) | obstacles(incoming, existing)
    if not clashes:
        return Merged({**existing, **incoming}, [])
    taken = {*existing, *incoming}
    folders, moved, conflicts = Folders(taken), dict(incoming), []
    for clash in sorted(clashes):
        aside = _conflict_name(clash, taken, folders)
        taken.add(aside)
        conflicts.append(Conflict(clash, aside))
        for path in [path for path in moved if f"{path}/".startswith(f"{clash}/")]:
            file = moved.pop(path)._replace(path=aside + path.removeprefix(clash))
            require_short_path(file.path)
            moved[file.path] = file
    return Merged({**existing, **moved}, conflicts)


def _conflict_name(path: str, taken: Container[str], folders: Folders) -> str:
    """`notes.md` becomes `notes.conflict-1.md`."""
    folder, slash, name = path.rpartition("/")
    stem, extension = splitext(name)
    if len(os.fsencode(name)) > MAX_NAME_BYTES - 20:
        stem, extension = name[:50], ""
    names = (f"{folder}{slash}{stem}{CONFLICT}{number}{extension}" for number in count(1))
    return next(each for each in names if each not in taken and each not in folders)
