"""Keeps a directory on disk in sync with a stored one, which others may be changing too."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from lambdas.files import packs
from lambdas.files.ignoring import Ignored, sparing
from lambdas.files.limits import Totals, require_small_file
from lambdas.files.merging import Changes, Conflict, merge
from lambdas.files.models import File, Listing, parents
from lambdas.files.packs import Packer
from lambdas.files.store import Companion, Files, Update, Version
from lambdas.files.trees import Tree
from lambdas.worker.files import disk
from lambdas.worker.files.disk import Statuses

# File times move in ticks. A file this fresh could change again and keep the same time.
_TICK_NS = 20_000_000


@dataclass
class DiskIndex:
    """What a directory on disk held when it was last restored or saved.

    Attributes:
        statuses: A file that still has its status here is unchanged, and need not be read.
    """

    files: dict[str, File] = field(default_factory=dict)
    statuses: Statuses = field(default_factory=dict)


@dataclass
class SavedDirectory:
    """Every method blocks, and one thread at a time may use it.

    Attributes:
        index: What is on the disk already.
        walk: Finds what is to be saved under `root`, given the quota's number of names.
        trim: Chooses what the store keeps of that.
        deletes: If false, a file that leaves the disk stays in the store.
        ignored: The paths that no checkpoint adds.
        scrub: Takes the secrets out of a file's content. The disk keeps them.
    """

    files: Files
    root: Path
    index: DiskIndex = field(default_factory=DiskIndex)
    walk: Callable[[Path, int, Ignored | None], Statuses] = disk.walk
    trim: Update = lambda files: files
    deletes: bool = True
    ignored: Ignored | None = None
    scrub: Callable[[bytes], bytes] = lambda content: content
    _version: Version | None = None

    def stored(self) -> Version:
        """The version that was last read or written, moved to today's format if need be."""
        if self._version is None:
            packer = Packer(self.files.records)
            self._version = self.files.save(self.files.load(), self.trim, packer)
        return self._version

    def restore(self) -> None:
        tree, index = self.stored().tree, self.index
        stale = {
            path: file
            for path, file in tree.files.items()
            if path not in index.statuses or index.files.get(path) != file
        }
        self._write_tree(tree, stale)

    def checkpoint(self, also: Companion = lambda _found, _saved: ()) -> list[Conflict]:
        """Store all that has changed, or raise `WorkspaceFullError` having stored none of it."""
        settled_before = time.time_ns() - _TICK_NS
        ignored = self.ignored and sparing(self.ignored, self.index.files)
        found = self.walk(self.root, self.files.quota.names, ignored)
        known = self.index.statuses
        suspects = {path: it for path, it in found.items() if known.get(path) != it}
        self._require_within_limits(found, suspects)
        packer = Packer(self.files.records)
        changes, read = self._stage(suspects, packer)
        changes |= dict.fromkeys(self.index.files.keys() - found.keys() if self.deletes else ())
        conflicts = self._save(changes, packer, also) if changes else []
        self._note(read, settled_before)
        if conflicts:
            tree, files = self.stored().tree, self.index.files
            stale = {path: it for path, it in tree.files.items() if not it.matches(files.get(path))}
            self._write_tree(tree, stale)
        return conflicts

    def _require_within_limits(self, found: Statuses, suspects: Statuses) -> None:
        if suspects:
            totals = Totals(len(found), sum(each.size for each in found.values()))
            sizes = ((path, it.size) for path, it in found.items())
            self.files.quota.check(Totals.of(self.index.files), totals, sizes)
        for path, it in suspects.items():
            require_small_file(path, it.size)

    def _stage(self, suspects: Statuses, packer: Packer) -> tuple[dict[str, File | None], Statuses]:
        """The files that have changed, and the statuses of all that could be read."""
        changes: dict[str, File | None] = {}
        read = {}
        for path, it in sorted(suspects.items()):
            if (on_disk := disk.read(self.root, path, it)) is None:
                continue  # the checkpoint of the tool that is changing it will save it
            # With no status, a scrubbed file is not taken for the stored one by a later turn.
            if (content := self.scrub(on_disk)) == on_disk:
                read[path] = it
            if not (file := it.file(path, content)).matches(self.index.files.get(path)):
                if not changes:
                    # S3 knows nothing of the lease, and a superseded worker must leave no objects.
                    self.files.records.verify()
                changes[path] = file
                if file.sha256 not in self.stored().tree.sources and file.sha256 not in packer:
                    packer.add(file.sha256, content)
        return changes, read

    def _save(self, changes: Changes, packer: Packer, also: Companion) -> list[Conflict]:
        conflicts: list[Conflict] = []
        if not any(changes.values()):  # otherwise `_stage` has checked the lease
            self.files.records.verify()

        def update(current: Listing) -> Listing:
            files, conflicts[:] = merge(self.index.files, changes, current)
            return self.trim(files)

        self._version = self.files.save(self.stored(), update, packer, also=also)
        saved = self._version.tree.files
        for path, file in changes.items():
            self.index.statuses.pop(path, None)
            if file is None:
                del self.index.files[path]
            else:
                self.index.files[path] = saved[path] if file.matches(saved.get(path)) else file
        return conflicts

    def _write_tree(self, tree: Tree, stale: Listing) -> None:
        """Make the disk match `tree`, by writing the `stale` files and removing those it lacks."""
        gone = self.index.files.keys() - tree.files.keys()
        fetched = packs.read_all(self.files.records, (tree.entries[path] for path in stale))
        contents = ((stored.file, content) for stored, content in fetched)
        written = disk.write(self.root, stale, contents, gone | (parents(gone) - tree.files.keys()))
        self.index.files = dict(tree.files)
        for path in gone.union(stale):
            self.index.statuses.pop(path, None)
        self._note(written, time.time_ns() - _TICK_NS)

    def _note(self, statuses: Statuses, settled_before: int) -> None:
        self.index.statuses.update(
            (path, it) for path, it in statuses.items() if it.changed_ns < settled_before
        )
