"""Reading, writing and removing trees of any depth, without ever following a link.

Nothing here recurses. Paths are relative to an open directory, so that directory's own path does
not count towards the system's limit on length.
"""

import errno
import os
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from lambdas.files.folders import Folders
from lambdas.files.ignoring import Ignored
from lambdas.files.limits import largest_directories, require_short_path
from lambdas.files.merging import obstacles
from lambdas.files.models import (
    DIRECTORY_MODE,
    File,
    Kind,
    Listing,
    UnsafePathError,
    WorkspaceFullError,
    path_fault,
)
from lambdas.runtime.times import epoch, timestamp

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# What a path answers once a tool that runs alongside has removed or replaced it.
_GONE = {errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.ENXIO, errno.EINVAL}
_YEAR_9999 = 253_370_764_800


class FileStatus(NamedTuple):
    """While a path's `FileStatus` stays the same, so does its content."""

    kind: Kind
    mode: int
    size: int = 0
    inode: int = 0
    changed_ns: int = 0
    modified: float = 0

    def file(self, path: str, content: bytes) -> File:
        modified_at = timestamp(min(max(self.modified, 0), _YEAR_9999))
        return File.of(path, content, self.kind, self.mode)._replace(modified_at=modified_at)


Statuses = dict[str, FileStatus]

_IMPLIED = FileStatus("directory", DIRECTORY_MODE)


def walk(
    root: Path, max_names: int, ignored: Ignored | None = None, only: Sequence[str] = ()
) -> Statuses:
    """What is to be saved under `root`, or `only` under the folders whose parts match these."""
    found: Statuses = {}
    pending, seen = [""], 0
    with _unless_gone(), _opened(root) as top:
        while pending:
            folder = pending.pop()
            depth, before = folder.count("/"), len(found)
            for name, it in _children(top, folder, only[depth] if depth < len(only) else None):
                path, is_directory = folder + name, it and it.kind == "directory"
                if ignored and ignored(f"{path}/" if is_directory else path):
                    continue
                if (seen := seen + 1) > max_names:
                    raise WorkspaceFullError(
                        f"More than {max_names:,} files and directories are too many to save."
                        + largest_directories((each, 0) for each in found)
                    )
                require_short_path(path)
                if it and depth >= len(only):
                    found[path] = it
                if is_directory:
                    pending.append(f"{path}/")
            if len(found) > before and found.get(folder[:-1]) == _IMPLIED:
                del found[folder[:-1]]
    return found


def prune(root: Path, statuses: Statuses) -> tuple[Statuses, int]:
    """Remove all but the files that still have these statuses. Gives those, and how much went."""
    kept, removed, pending, needed = {}, 0, [""], Folders(statuses)
    with _opened(root) as top:
        while pending:
            folder = pending.pop()
            os.chmod(folder or ".", DIRECTORY_MODE, dir_fd=top)
            for name, it in list(_children(top, folder)):
                path = folder + name
                if it and it.kind == "directory" and path in needed:
                    pending.append(f"{path}/")
                elif it and it.kind != "directory" and statuses.get(path) == it:
                    kept[path] = it
                else:
                    remove(path, top)
                    removed += 1
    return kept, removed


def read(root: Path, path: str, found: FileStatus | None = None) -> bytes | None:
    """None if `path` is no longer the thing that was `found`."""
    with _unless_gone(), _opened(root) as top:
        if (found := found or _status(os.lstat(path, dir_fd=top))) is None:
            return None
        if found.kind == "directory":
            return b""
        if found.kind == "link":
            return os.readlink(os.fsencode(path), dir_fd=top)
        with _opened(path, top, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW) as descriptor:
            status = os.fstat(descriptor)
            if stat.S_ISREG(status.st_mode) and status.st_ino == found.inode:
                with os.fdopen(descriptor, "rb", closefd=False) as file:
                    return file.read(found.size)
    return None


def write(
    root: Path, files: Listing, contents: Iterable[tuple[File, bytes]], gone: Collection[str] = ()
) -> Statuses:
    """Remove the files and empty directories that are `gone`, and write `files`.

    Each file replaces whatever is in its way. Returns the statuses of the files and links.
    """
    if any(map(path_fault, files)) or obstacles(files, files):
        raise UnsafePathError("A file's path leads out of its directory")
    directories = {path: it.mode for path, it in files.items() if it.kind == "directory"}
    _make_directory(None, str(root))
    with _opened(root) as top:
        read_only = _unlock(top, Folders([*files, *gone]))
        for path in sorted(_not_behind_links(top, gone), reverse=True):
            read_only.pop(path, None)
            with _unless_gone():
                if stat.S_ISDIR(os.lstat(path, dir_fd=top).st_mode):
                    os.chmod(path, DIRECTORY_MODE, dir_fd=top)
                    with suppress(OSError):  # something in it stays
                        os.rmdir(path, dir_fd=top)
                else:
                    os.unlink(path, dir_fd=top)
        directories = {it: mode for it, mode in read_only.items() if it not in files} | directories
        needed = Folders([*files, *(f"{it}/" for it in directories)])
        inodes = {_make_directory(top, path) for path in needed}
        written = {
            it.path: _write(top, it, body, inodes)
            for it, body in contents
            if it.kind != "directory"
        }
        for path in sorted(directories, reverse=True):  # last, since some may be read-only
            os.chmod(path, directories[path] & 0o777, dir_fd=top)
    return {path: status for path, status in written.items() if status}


def remove(path: Path | str, parent: int | None = None) -> None:
    """Remove whatever `path` is. Its directories are first moved to the top, to shorten paths."""
    with suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(path, dir_fd=parent).st_mode):
            os.unlink(path, dir_fd=parent)
            return
        os.chmod(path, 0o700, dir_fd=parent)
        with _opened(path, parent) as top:
            pending = _flatten(top, top)
            while pending:
                with _opened(name := pending.pop(), top) as folder:
                    pending += _flatten(folder, top)
                os.rmdir(name, dir_fd=top)
        os.rmdir(path, dir_fd=parent)


def _flatten(folder: int, top: int) -> list[str]:
    """Empty `folder`. Returns the names that its directories now have in `top`."""
    moved = []
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            os.chmod(entry.name, 0o700, dir_fd=folder)  # tools such as `go` leave them read-only
            moved.append(os.urandom(8).hex())
            os.rename(entry.name, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
        else:
            os.unlink(entry.name, dir_fd=folder)
    return moved


def _children(
    top: int, folder: str, pattern: str | None = None
) -> Iterator[tuple[str, FileStatus | None]]:
    with _unless_gone(), _opened(folder[:-1] or ".", top) as opened, os.scandir(opened) as entries:
        for entry in entries:
            if pattern is None or fnmatchcase(entry.name, pattern):
                try:
                    status = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                yield entry.name, _status(status)


def _status(it: os.stat_result) -> FileStatus | None:
    """None for what cannot be stored, such as a socket."""
    mode = it.st_mode
    if stat.S_ISREG(mode):
        return FileStatus("file", mode & 0o777, it.st_size, it.st_ino, it.st_ctime_ns, it.st_mtime)
    if stat.S_ISLNK(mode):
        return FileStatus("link", 0, it.st_size, it.st_ino, it.st_ctime_ns, it.st_mtime)
    return FileStatus("directory", mode & 0o777) if stat.S_ISDIR(mode) else None


def _unlock(top: int, folders: Iterable[str]) -> dict[str, int]:
    """Make the read-only ones writable. Returns the modes that they had."""
    modes, in_the_way = {}, "/"
    for path in (it for it in folders if not it.startswith(in_the_way)):
        with _unless_gone():
            if not stat.S_ISDIR(mode := os.lstat(path, dir_fd=top).st_mode):
                in_the_way = f"{path}/"
            elif not mode & stat.S_IWUSR:
                modes[path] = mode
                os.chmod(path, 0o700, dir_fd=top)
    return modes


def _not_behind_links(top: int, paths: Collection[str]) -> Iterator[str]:
    links = []
    for folder in Folders(paths):
        with _unless_gone():
            links += [f"{folder}/"] if stat.S_ISLNK(os.lstat(folder, dir_fd=top).st_mode) else []
    behind = tuple(links)
    return (it for it in paths if not it.startswith(behind))


def _make_directory(top: int | None, path: str) -> int:
    """Returns its inode."""
    with suppress(FileNotFoundError):
        if stat.S_ISDIR((found := os.lstat(path, dir_fd=top)).st_mode):
            return found.st_ino
        os.unlink(path, dir_fd=top)
    os.mkdir(path, dir_fd=top)
    os.chmod(path, DIRECTORY_MODE, dir_fd=top)
    return os.lstat(path, dir_fd=top).st_ino


def _write(top: int, file: File, content: bytes, directories: set[int]) -> FileStatus | None:
    try:
        _create(top, file, content)
    except FileExistsError:
        # On macOS a link `A` would replace the directory `a`, and `a/b` be written through it.
        if os.lstat(file.path, dir_fd=top).st_ino in directories:
            raise UnsafePathError("This disk takes a file's name for a directory's") from None
        remove(file.path, top)
        _create(top, file, content)
    # Tools that compare dates, the CLI's own Edit among them, must not see a restore as a change.
    modified = round(epoch(file.modified_at) * 1000) * 10**6
    os.utime(file.path, ns=(modified, modified), dir_fd=top, follow_symlinks=False)
    return _status(os.lstat(file.path, dir_fd=top))


def _create(top: int, file: File, content: bytes) -> None:
    if file.kind == "link":
        os.symlink(content, file.path, dir_fd=top)
        return
    descriptor = os.open(file.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=top)
    with os.fdopen(descriptor, "wb") as output:
        output.write(content)
        os.fchmod(descriptor, file.mode & 0o777)


@contextmanager
def _opened(path: Path | str, parent: int | None = None, flags: int = _DIRECTORY) -> Iterator[int]:
    descriptor = os.open(path, flags, dir_fd=parent)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:  # macOS takes a quarter of what Linux does
            raise WorkspaceFullError("A path is too long for this system to save.") from error
        if error.errno not in _GONE:
            raise
