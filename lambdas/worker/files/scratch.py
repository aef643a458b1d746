"""A turn's directory: empty when it starts, gone when it ends, at the same path every time.

The exceptions are a large workspace, and what a frozen CLI needs. A worker keeps those for that
session's next turn, and removes them before it runs any other session.
"""

import fcntl
import hashlib
import os
import secrets
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from psutil import Process

from lambdas.files import disk
from lambdas.files.index import DiskIndex
from lambdas.files.models import WorkspaceFullError
from lambdas.runtime.settings import Host
from lambdas.runtime.telemetry import logger
from lambdas.worker import processes
from store_adapter import SessionBusyError, random_id
from store_adapter.keys import RANDOM_ID, checked

KEEP_FROM_FILES = 1000
"""A smaller workspace is quick to restore."""

CONFIG = "claude-config"
"""The name of the CLI's directory."""

_MARK, _MARK_OF_A_CLI = "BATON_TURN_DIR", "BATON_KEPT_DIR"
_OF_THE_CLI = ("home", "tmp")


@dataclass
class Scratch:
    root: Path
    index: DiskIndex = field(default_factory=DiskIndex)
    """Of the workspace."""
    key: str = field(default_factory=partial(secrets.token_hex, 16), repr=False)
    """Known only to the programs that this turn's CLI is told to start."""
    frozen: set[Process] = field(default_factory=set)
    """These outlive the invocation."""
    is_intact: bool = False
    """The workspace is the kept one, and nothing had to be removed from it."""

    @property
    def kept(self) -> Path:
        """Where its directories wait between turns, since another worker may need their path."""
        return self.root.with_name(f"kept-{hashlib.sha256(self.key.encode()).hexdigest()[:16]}")

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def memory(self) -> Path:
        return self.root / "memory"

    @property
    def home(self) -> Path:
        """No file tool reaches it, so the team's own programs start here."""
        return self.root / "home"

    @property
    def temporary(self) -> Path:
        """Holds the CLI's config directory, and so the tool output that it spills to files."""
        return self.root / "tmp"

    @property
    def config(self) -> Path:
        return self.temporary / CONFIG

    @property
    def plans(self) -> Path:
        return self.config / "plans"

    @property
    def plugins(self) -> Path:
        """The CLI loads them from here, since only /tmp can be the same in the sandbox."""
        return self.root / "plugins"

    @property
    def places(self) -> dict[str, str]:
        """The variables that name them, here and in the sandbox."""
        return {
            "HOME": str(self.home),
            "BATON_WORKSPACE": str(self.workspace),
            "TMPDIR": str(self.temporary),
        }

    @property
    def mark(self) -> dict[str, str]:
        """A process that has this variable ends with the invocation."""
        return {_MARK: str(self.root)}

    @property
    def mark_of_the_cli(self) -> dict[str, str]:
        """A process that has this one too is frozen with the CLI."""
        return {_MARK_OF_A_CLI: str(self.kept)}

    def end_processes(self) -> None:
        processes.end(self.mark, descendants=True, spare=self.frozen)

    def take_back(self) -> None:
        """Put a frozen CLI's own directories in place of the new ones."""
        for name in _OF_THE_CLI:
            disk.remove(self.root / name)
            (self.kept / name).rename(self.root / name)


class _Kept(NamedTuple):
    key: str
    saved: DiskIndex
    lock: ExitStack


# By the generation of its session, and one at most. Like the disk, this outlives an invocation.
_kept: dict[str, _Kept] = {}


@contextmanager
def scratch_for(workspace_id: str, generation: str) -> Iterator[Scratch]:
    """Workers that share a disk, as local ones do, lock the directories that they use.

    Only a lock makes a directory busy, so nothing that a turn leaves behind can keep another out.
    """
    configured = Path(Host.read().scratch_dir)
    if os.path.lexists(configured) and not configured.is_dir():
        configured.unlink()
    base = configured.resolve()
    base.mkdir(mode=0o700, parents=True, exist_ok=True)
    _restore_access(base)
    scratch = Scratch(base / checked(RANDOM_ID, workspace_id, "workspace id"))
    if generation not in _kept and _kept:
        _kept.popitem()[1].lock.close()  # which makes it a leftover
    for leftover in list(base.iterdir()):
        with suppress(BlockingIOError, FileNotFoundError):
            _remove_leftover(leftover)
    with ExitStack() as stack:
        try:
            scratch.root.mkdir()
            stack.enter_context(_locked(scratch.root))
            for name in ("workspace", "tools", *_OF_THE_CLI):
                (scratch.root / name).mkdir()
        except (FileExistsError, BlockingIOError, FileNotFoundError):
            message = "A fork of this session is using its directory."
            raise SessionBusyError(message, token=None, until=0) from None
        if kept := _kept.pop(generation, None):
            stack.enter_context(kept.lock)
            _reuse(scratch, kept)
        # So that whatever a tool makes with `tempfile` is wiped with the rest.
        outer, tempfile.tempdir = tempfile.gettempdir(), str(scratch.root / "tools")
        ended_well = False
        try:
            yield scratch
            ended_well = True
        finally:
            tempfile.tempdir = outer
            # After an error, the session may have been deleted.
            scratch.frozen = scratch.frozen if ended_well else set()
            scratch.end_processes()
            processes.reap(scratch.frozen)
            _discard(scratch.kept)
            if ended_well and (scratch.frozen or len(scratch.index.files) >= KEEP_FROM_FILES):
                _keep(scratch, generation)
            _discard(scratch.root)


def _keep(scratch: Scratch, generation: str) -> None:
    try:
        with ExitStack() as lock:
            scratch.kept.mkdir()
            lock.enter_context(_locked(scratch.kept))
            for name in ("workspace", *(_OF_THE_CLI if scratch.frozen else ())):
                (scratch.root / name).rename(scratch.kept / name)
            _kept[generation] = _Kept(scratch.key, scratch.index, lock.pop_all())
    except OSError:
        processes.kill(scratch.frozen)
        _discard(scratch.kept)


def _reuse(scratch: Scratch, kept: _Kept) -> None:
    """Only files that were saved and are unchanged stay, so the turn sees what a restore gives."""
    new_key, scratch.key = scratch.key, kept.key
    try:
        statuses, removed = disk.prune(scratch.kept / "workspace", kept.saved.statuses)
        (scratch.kept / "workspace").replace(scratch.workspace)
    except (OSError, WorkspaceFullError):
        _discard(scratch.kept)
        scratch.key = new_key
    else:
        scratch.index.files, scratch.index.statuses = kept.saved.files, statuses
        scratch.is_intact = not removed


def _remove_leftover(leftover: Path) -> None:
    """Raises `BlockingIOError` if it is in use."""
    with ExitStack() as stack:
        if stat.S_ISDIR(leftover.lstat().st_mode):
            with suppress(PermissionError):
                _restore_access(leftover)
                stack.enter_context(_locked(leftover))
        processes.end(dict.fromkeys([_MARK, _MARK_OF_A_CLI], str(leftover)))
        _discard(leftover)


def _restore_access(directory: Path) -> None:
    """A tool may have taken away our own permissions."""
    if not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
        directory.chmod(0o700)


def _discard(path: Path) -> None:
    """What cannot be removed is renamed, and the next turn tries again."""
    try:
        disk.remove(path)
    except OSError as error:
        logger.warning("A turn's directory could not be removed", cause=type(error).__name__)
        with suppress(OSError):
            path.rename(path.with_name(f"discarded-{random_id()}"))


@contextmanager
def _locked(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.path.samestat(os.fstat(descriptor), directory.stat()):
            raise BlockingIOError  # removed and made anew while we were opening it
        yield
    finally:
        os.close(descriptor)
