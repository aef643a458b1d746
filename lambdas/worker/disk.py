"""Reading and writing under one directory without ever following a link out of it."""

import os
import stat
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple

from lambdas.turns.files import File, path_fault
from store_adapter import CorruptSessionError


class Found(NamedTuple):
    """While a path's `Found` stays the same, so does its content."""

    kind: Literal["file", "link", "directory"]
    size: int
    executable: bool
    inode: int
    changed_ns: int


def look(path: Path) -> Found | None:
    """None for what cannot be stored, such as a socket."""
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return Found("directory", 0, False, 0, 0)
    if stat.S_ISLNK(status.st_mode):
        return Found("link", status.st_size, False, status.st_ino, status.st_ctime_ns)
    if stat.S_ISREG(status.st_mode):
        executable = bool(status.st_mode & stat.S_IXUSR)
        return Found("file", status.st_size, executable, status.st_ino, status.st_ctime_ns)
    return None


def walk(root: Path, start: Path) -> Iterator[tuple[str, Found]]:
    """The files, empty directories and inward links under `start`, by their paths from `root`."""
    pending = [start] if start.resolve() == start else []
    while pending:
        path = pending.pop()
        try:
            found = look(path)
            children = list(path.iterdir()) if found and found.kind == "directory" else []
        except (FileNotFoundError, NotADirectoryError):
            continue  # a tool that runs alongside has just removed it
        pending += children
        if found is None or children or path == start:
            continue
        if found.kind != "link" or Path(os.path.realpath(path)).is_relative_to(root):
            yield str(path.relative_to(root)), found


def read(root: Path, name: str, found: Found) -> bytes:
    """Raises `FileNotFoundError` if `name` is no longer the thing that was found."""
    if found.kind != "file":
        return os.fsencode((root / name).readlink()) if found.kind == "link" else b""
    with os.fdopen(os.open(root / name, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        if os.fstat(file.fileno()).st_ino != found.inode:
            raise FileNotFoundError(name)
        return file.read(found.size)


def write(root: Path, file: File, content: bytes) -> None:
    """Raises `FileExistsError` or a kindred error if something else is in the way."""
    if path_fault(file.path):
        raise CorruptSessionError("A stored file's path leads out of its directory")
    path = root / file.path
    if Path(os.path.realpath(path.parent)) != path.parent:
        raise FileExistsError(file.path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.kind == "directory":
        path.mkdir(exist_ok=True)
        return
    path.unlink(missing_ok=True)
    if file.kind == "link":
        path.symlink_to(os.fsdecode(content))
        return
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    with os.fdopen(os.open(path, flags, 0o755 if file.executable else 0o644), "wb") as output:
        output.write(content)
    # Tools that compare dates, the CLI's own Edit among them, must not see a restore as a change.
    modified = datetime.fromisoformat(file.modified_at).timestamp()
    os.utime(path, (modified, modified), follow_symlinks=False)
