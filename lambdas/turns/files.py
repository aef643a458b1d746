"""A session's files as records: one for each path, with large content in an attachment.

The api and the worker change paths one by one, each on condition of the revision that it saw, so
neither can undo the other's work.
"""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Self

from lambdas.turns.models import Model, timestamp
from store_adapter import (
    MAX_BYTES,
    CorruptSessionError,
    Delete,
    Put,
    Record,
    RecordConflictError,
    Records,
    StoreUnavailableError,
    attempts,
)
from store_adapter.keys import encode

MAX_FILES = 10_000
MAX_FILE_BYTES = MAX_BYTES
CHANGES_PER_COMMIT = 90
# Up to here, a file costs less inside its record than as an object.
INLINE_BYTES = 4096

Area = Literal["workspace", "spill"]
"""The agent's directory, or tool output that the CLI moved out of the transcript."""
AREAS: tuple[Area, ...] = ("workspace", "spill")


class WorkspaceFullError(Exception):
    pass


class File(Model):
    """A link's content is its target. Only an empty directory needs a record."""

    path: str
    kind: Literal["file", "link", "directory"] = "file"
    size: int
    sha256: str
    executable: bool = False
    modified_at: str
    inline: str | None = None


class Stored(NamedTuple):
    file: File
    attachment: str | None
    revision: str | None = None

    @classmethod
    def of(cls, record: Record) -> Self:
        return cls(File(**record.value), record.attachment, record.revision)


class FileChange(NamedTuple):
    path: str
    before: Stored | None
    after: Stored | None


def path_fault(path: str) -> str | None:
    """Why `path` cannot name something inside a directory, if it cannot."""
    parts = path.split("/")
    if "\0" in path or {"", ".", ".."} & set(parts):
        return "A path must stay inside the workspace: relative, with no empty, '.' or '..' part."
    if max(len(part.encode(errors="replace")) for part in parts) > 255:
        return "Each part of a path may be 255 bytes at most."
    return None


def require_room(count: int, size: int, limit_mib: int) -> None:
    if count > MAX_FILES or size > limit_mib * 2**20:
        raise WorkspaceFullError(
            f"The workspace would hold {count:,} files and {size / 2**20:,.1f} MiB. The limits are"
            f" {MAX_FILES:,} files and {limit_mib:,} MiB (max_workspace_mib)."
        )


class Files:
    def __init__(self, records: Records, area: Area = "workspace") -> None:
        self._records = records
        self._area = area

    def get(self, path: str) -> Stored | None:
        record = self._records.get(self._name(path))
        return Stored.of(record) if record else None

    def scan(
        self, prefix: str = "", *, after: str | None = None, page_size: int = 1000
    ) -> Iterator[Stored]:
        start = None if after is None else self._name(after)
        return map(
            Stored.of, self._records.scan(self._name(prefix), after=start, page_size=page_size)
        )

    def read(self, stored: Stored) -> bytes:
        if stored.attachment:
            content = self._records.read_attachment(stored.attachment)
        else:
            content = base64.b64decode(stored.file.inline or "")
        if hashlib.sha256(content).hexdigest() != stored.file.sha256:
            raise CorruptSessionError("A stored file does not match its checksum")
        return content

    def stage(self, path: str, content: bytes, **details: object) -> Stored:
        """Upload content that a commit will then make visible."""
        small = len(content) <= INLINE_BYTES
        file = File.model_validate(
            {
                "path": path,
                "size": len(content),
                "sha256": hashlib.sha256(content).hexdigest(),
                "modified_at": timestamp(),
                "inline": base64.b64encode(content).decode() if small else None,
                **details,
            }
        )
        return Stored(file, None if small else self._records.attach(content))

    def commit(self, changes: Sequence[FileChange], limit_mib: int | None = None) -> str:
        """Apply `changes` and keep the totals. A path that moved on is a `RecordConflictError`."""
        writes = [self._write(change) for change in changes]
        added = sum(bool(after) - bool(before) for _, before, after in changes)
        grown = sum(_size(after) - _size(before) for _, before, after in changes)
        name = f"totals/{self._area}"
        totals = self._records.get(name)
        for _ in attempts(15):
            count, size = totals.value if totals else (0, 0)
            if limit_mib is not None and (added > 0 or grown > 0):
                require_room(count + added, size + grown, limit_mib)
            put = Put(name, [count + added, size + grown], totals.revision if totals else None)
            try:
                return self._records.commit(put, *writes)
            except RecordConflictError:
                seen, totals = totals, self._records.get(name)
                if totals == seen:
                    raise
        raise StoreUnavailableError("Too many requests are changing these files. Try again.")

    def _write(self, change: FileChange) -> Put | Delete:
        name, revision = self._name(change.path), change.before.revision if change.before else None
        if change.after is None:
            return Delete(name, expect=str(revision))
        return Put(name, change.after.file.model_dump(), revision, change.after.attachment)

    def _name(self, path: str) -> str:
        """A path that is too long for a key, or not UTF-8, keeps its start and gains a digest."""
        start = path.encode(errors="ignore")[:800].decode(errors="ignore")
        return f"{self._area}/{path}" if start == path else f"{self._area}/{start}\0{encode(path)}"


def _size(stored: Stored | None) -> int:
    return stored.file.size if stored else 0
