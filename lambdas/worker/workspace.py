"""Files follow the session: restored before a turn, checkpointed after each tool."""

import hashlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, islice
from pathlib import Path

from lambdas.runtime.telemetry import logger
from lambdas.turns.files import (
    CHANGES_PER_COMMIT,
    MAX_FILE_BYTES,
    MAX_FILES,
    FileChange,
    Files,
    Stored,
    WorkspaceFullError,
    require_room,
)
from lambdas.turns.models import timestamp
from lambdas.worker import disk
from lambdas.worker.disk import Found
from lambdas.worker.scratch import Scratch
from store_adapter import RecordConflictError, Records

# Spilled output only grows, so it has a budget of its own and the oldest stays in the store.
SPILL_RESTORE_BYTES = 256 * 2**20
# File times move in ticks. A file this fresh could change again and keep the same time.
_TICK_NS = 20_000_000
_TRANSFERS = 4


class Workspace:
    def __init__(self, records: Records, scratch: Scratch, limit_mib: int) -> None:
        self._files = _Directory(Files(records, "workspace"), scratch.workspace)
        self._spills = _Directory(Files(records, "spill"), scratch.temporary)
        self._limit_mib = limit_mib
        self._lock = threading.Lock()

    def restore(self) -> None:
        self._files.restore(list(self._files.files.scan()))
        spills = sorted(self._spills.files.scan(), key=lambda s: s.file.modified_at, reverse=True)
        totals = accumulate(each.file.size for each in spills)
        kept = [s for s, total in zip(spills, totals, strict=True) if total <= SPILL_RESTORE_BYTES]
        self._spills.restore(kept)

    def checkpoint(self) -> None:
        """Store what has changed. Raises `WorkspaceFullError`, having stored none of it."""
        with self._lock:
            root = self._spills.root
            folders = root.glob("claude-*/projects/*/*/tool-results")
            spills = {name: it for folder in folders for name, it in disk.walk(root, folder)}
            small = {name: it for name, it in spills.items() if it.size <= MAX_FILE_BYTES}
            self._spills.save(small, delete=False)

            root = self._files.root
            found = dict(islice(disk.walk(root, root), MAX_FILES + 1))
            require_room(len(found), sum(each.size for each in found.values()), self._limit_mib)
            if any(each.size > MAX_FILE_BYTES for each in found.values()):
                raise WorkspaceFullError(f"One file may be {MAX_FILE_BYTES // 2**20} MiB at most.")
            self._files.save(found, delete=True)


class _Directory:
    """One directory on disk, and the records that it was last known to match."""

    def __init__(self, files: Files, root: Path) -> None:
        self.files = files
        self.root = root
        self._stored: dict[str, Stored] = {}
        self._unchanged: dict[str, Found] = {}

    def restore(self, stored: list[Stored]) -> None:
        links = [each for each in stored if each.file.kind == "link"]
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(self._place, (each for each in stored if each.file.kind != "link")))
        for link in links:  # last, so that nothing is written through one
            self._place(link)

    def save(self, found: dict[str, Found], *, delete: bool) -> None:
        settled_before = time.time_ns() - _TICK_NS
        touched = {name: it for name, it in found.items() if self._unchanged.get(name) != it}
        with ThreadPoolExecutor(_TRANSFERS) as pool:
            changes = [each for each in pool.map(self._stage, touched, touched.values()) if each]
        # Deletions go last: a crash in between leaves a renamed file twice rather than not at all.
        gone = self._stored.keys() - found.keys() if delete else ()
        changes += [FileChange(name, self._stored[name], None) for name in gone]
        for start in range(0, len(changes), CHANGES_PER_COMMIT):
            self._commit(changes[start : start + CHANGES_PER_COMMIT])
        self._unchanged = {n: it for n, it in found.items() if it.changed_ns < settled_before}

    def _place(self, stored: Stored) -> None:
        try:
            disk.write(self.root, stored.file, self.files.read(stored))
        except (FileExistsError, IsADirectoryError, NotADirectoryError):
            # An upload and the agent made one name both a file and a directory. The record stays.
            logger.warning("A stored file has no place on disk")
            self._stored.pop(stored.file.path, None)
        else:
            self._stored[stored.file.path] = stored

    def _stage(self, name: str, found: Found) -> FileChange | None:
        try:
            content = disk.read(self.root, name, found)
            modified_at = timestamp((self.root / name).lstat().st_mtime)
        except FileNotFoundError:
            return None
        before = self._stored.get(name)
        identity = (found.kind, found.executable, hashlib.sha256(content).hexdigest())
        if before and (before.file.kind, before.file.executable, before.file.sha256) == identity:
            return None
        details = {"kind": found.kind, "executable": found.executable, "modified_at": modified_at}
        return FileChange(name, before, self.files.stage(name, content, **details))

    def _commit(self, changes: list[FileChange]) -> None:
        while changes:
            try:
                revision = self.files.commit(changes)
            except RecordConflictError:
                changes = [each for each in map(self._yield_to_upload, changes) if each]
                continue
            for name, _, after in changes:
                if after:
                    self._stored[name] = after._replace(revision=revision)
                else:
                    del self._stored[name]
            return

    def _yield_to_upload(self, change: FileChange) -> FileChange | None:
        """What is left of `change` now. An upload that the agent has not seen replaces its copy."""
        current = self.files.get(change.path)
        if current == change.before:
            return change
        if current:
            self._place(current)
            return None
        del self._stored[change.path]
        return change._replace(before=None) if change.after else None
