"""One stored directory, which any number of writers may change at once.

Content and manifests never change. A write uploads new ones, and then replaces the directory's one
record on condition that nobody else has; so a reader sees all of a write or none of it.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from lambdas.files import merging, names, packs
from lambdas.files.limits import MAX_FILES, Quota
from lambdas.files.manifests import Entries, Manifests, difference
from lambdas.files.models import File, Listing, Source, StoredFile
from lambdas.files.old_formats import clear_format_1, is_format_1, tree_in_format_1
from lambdas.files.packs import Packer
from lambdas.files.trees import Tree, root_name
from lambdas.runtime.settings import Limits
from store_adapter import Put, Record, RecordConflictError, Records, StoreUnavailableError, retrying

Update = Callable[[Listing], Listing]
"""Makes the new listing from the current one. It runs again after a lost race."""
Companion = Callable[[Tree, Tree], Iterable[Put]]
"""Gives more writes for the commit that replaces the first tree with the second."""

# This many changes fit in the record itself. They need no new manifest, so they seldom lose a race.
MAX_RECENT = 32
_CONTENTION_SECONDS = 20
_CONTENDED = "Too many requests are changing these files. Try again."


class Version(NamedTuple):
    """A tree, and the record that it was read from."""

    tree: Tree
    revision: str | None = None
    format_1: bool = False
    fields: Mapping[str, Any] = {}
    """The record's value, so that a write keeps the fields that a newer release put there."""

    def replacing(self, area: str, tree: Tree) -> Put:
        """The write that makes `tree` the directory, on condition that it is still this version."""
        return tree.put(root_name(area), self.revision, **self.fields)


class Files:
    """`area` is "workspace", "spill" or "memory". Every method blocks."""

    def __init__(
        self,
        records: Records,
        area: str = "workspace",
        limit_mib: int | None = None,
        max_files: int = MAX_FILES,
        work_in_progress: Callable[[], Listing] = dict,
    ) -> None:
        """An upload renames a file that is as `work_in_progress` gives it, and so replaces none."""
        self._work_in_progress = work_in_progress
        self.records = records
        self.area = area
        self.quota = Quota(area, limit_mib, max_files)

    def load(self) -> Version:
        return self._version(self._root())

    def get(self, path: str) -> StoredFile | None:
        return self.load().tree.entries.get(path)

    def respelled(self, paths: Collection[str]) -> dict[str, str]:
        """Of the paths that a person gave, those that this directory spells in another way."""
        if all(map(str.isascii, paths)):
            return {}
        return names.respelled(paths, self.load().tree.entries)

    def spelled(self, path: str) -> str:
        return self.respelled([path]).get(path, path)

    def scan(self) -> Iterator[StoredFile]:
        """In order of path."""
        return iter(self.load().tree.in_order())

    def read(self, stored: StoredFile) -> bytes:
        [(_, content)] = packs.read_all(self.records, [stored])
        return content

    def put(
        self, path: str, content: bytes, *, executable: bool = False, replace: bool = True
    ) -> File:
        """Raises `PathConflictError`, `WouldReplaceError` or `WorkspaceFullError`."""
        file = File.of(path, content, mode=0o755 if executable else 0o644)
        self._edit(file, partial(self._with_uploads, {path: file}, replace), content)
        return file

    def put_many(
        self, listed: Listing, contents: Iterable[tuple[File, bytes]], *, replace: bool = True
    ) -> Listing:
        """Store all or none. The paths and sizes in `listed` are checked before any is read."""
        seen, packer, uploads = self.load(), Packer(self.records), {}
        self.quota.check_listing(seen.tree.files, merging.with_uploads(seen.tree.files, listed))
        for file, content in contents:
            old = seen.tree.files.get(file.path)
            uploads[file.path] = old if old and old.matches(file) else file
            if file.sha256 not in seen.tree.sources and file.sha256 not in packer:
                packer.add(file.sha256, content)
            del content  # before the next is read
        self.save(seen, partial(self._with_uploads, uploads, replace), packer)
        return uploads

    def delete(self, file: File) -> None:
        """Raises `RecordConflictError` if another version has taken its place."""

        def without(current: Listing) -> Listing:
            if current.get(file.path, file) != file:
                raise RecordConflictError("The file has just changed. Try again.")
            return {path: each for path, each in current.items() if path != file.path}

        self._edit(file, without, b"")

    def save(
        self,
        seen: Version,
        update: Update,
        packer: Packer,
        *,
        compact: bool = True,
        also: Companion = lambda _found, _saved: (),
    ) -> Version:
        """Commit what `update` makes of the directory, trying first with the version last `seen`.

        Content must be in `packer`, in `seen` or in the directory. With `compact`, the record is
        left as small as it can be.
        """
        written = None
        for attempt in retrying(seconds=_CONTENTION_SECONDS):
            version = self.load() if attempt else seen
            current, files = version.tree, update(version.tree.files)
            if files == current.files and not version.format_1:
                return version
            self.quota.check_listing(current.files, files)
            may_amend = (attempt or not compact) and not version.format_1
            tree = _amended(current, written, files, packer) if may_amend else None
            if tree is None:
                tree = self._rewritten(current, seen.tree, files, packer)
                written = tree.manifests
            try:
                revision = self.records.commit(
                    version.replacing(self.area, tree), *also(current, tree)
                )
            except RecordConflictError:
                continue
            if version.format_1:
                clear_format_1(self.records, self.area)
            return Version(tree, revision, fields=version.fields)
        raise StoreUnavailableError(_CONTENDED)

    def _with_uploads(self, uploads: Listing, replace: bool, current: Listing) -> Listing:
        files = merging.with_uploads(current, uploads, replace=replace)
        shared = (current[path] for path in uploads.keys() & current.keys())
        replaced = {it.path: it for it in shared if it.sha256 != uploads[it.path].sha256}
        at_work = self._work_in_progress() if replaced else {}
        if not (kept := [path for path, it in replaced.items() if it.matches(at_work.get(path))]):
            return files
        return {
            **files,
            **{it.path: it for it in merging.moved_aside({**files, **replaced}, kept).values()},
        }

    def _edit(self, file: File, update: Update, content: bytes) -> None:
        seen, packer = self.load(), Packer(self.records)
        if file.sha256 not in seen.tree.sources:
            packer.add(file.sha256, content)
        self.save(seen, update, packer, compact=False)

    def _rewritten(self, current: Tree, seen: Tree, files: Listing, packer: Packer) -> Tree:
        """`files` in new manifests, with the packs compacted."""
        sources = {**seen.sources, **current.sources, **packer.locations}
        uploaded = {path: it for path, it in files.items() if it.sha256 not in packer.buffered}
        stored = [it for it in _located(uploaded, sources, current).values() if it.file.size]
        # The sweep may delete content that the directory no longer uses, so upload that again.
        kept = current.sources.keys() | packer.locations.keys()
        dropped = [each for each in stored if each.file.sha256 not in kept]
        moving = packs.worth_repacking(stored, packer.buffered_bytes)
        distinct = {each.file.sha256: each for each in (*dropped, *moving)}
        for (file, _), content in packs.read_all(self.records, distinct.values()):
            packer.add(file.sha256, content)
        packer.flush()
        entries = _located(files, {**current.sources, **packer.locations}, current)
        return Tree(current.manifests.rewritten(self.records, entries))

    def _root(self) -> Record | None:
        return self.records.get(root_name(self.area))

    def _version(self, root: Record | None) -> Version:
        if root is None:
            return Version(Tree())
        if not is_format_1(root):
            return Version(Tree.read(self.records, root), root.revision, fields=root.value)
        tree = tree_in_format_1(self.records, self.area)
        # A write that moved it to today's format may have removed records under the scan.
        if is_format_1(latest := self._root()):
            return Version(tree, root.revision, format_1=True)
        return self._version(latest)


def workspace_of(
    records: Records, limits: Limits, work_in_progress: Callable[[], Listing] = dict
) -> Files:
    quota = limits.max_workspace_mib, limits.max_workspace_files
    return Files(records, "workspace", *quota, work_in_progress)


def _amended(
    current: Tree, written: Manifests | None, files: Listing, packer: Packer
) -> Tree | None:
    """`files` as a few changes to manifests that exist: the directory's, or an earlier try's."""
    packer.flush()
    choices = [(current.manifests, {**packer.locations, **current.sources})]
    if written:
        choices.insert(0, (written, {**current.sources, **packer.locations}))
    for manifests, sources in choices:
        if all(file.sha256 in sources for file in files.values() if file.size):
            recent = difference(manifests.entries(), _located(files, sources, current))
            if len(recent) <= MAX_RECENT:
                return Tree(manifests, recent)
    return None


def _located(files: Listing, sources: Mapping[str, Source], current: Tree) -> Entries:
    """Unchanged entries are reused, which makes a save of many files much quicker."""
    located = {}
    for path, file in files.items():
        entry, source = current.entries.get(path), sources[file.sha256] if file.size else b""
        located[path] = entry if entry and entry == (file, source) else StoredFile(file, source)
    return located
