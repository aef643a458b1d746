"""A turn's directory: empty when it starts, gone when it ends, at the same path every time."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lambdas.runtime.settings import Host
from lambdas.worker import processes
from store_adapter import SessionBusyError
from store_adapter.keys import RANDOM_ID, checked

_MARK = "BATON_TURN_DIR"


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def temporary(self) -> Path:
        """Holds the CLI's config directory, and so the tool output that it spills to files."""
        return self.root / "tmp"

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.root / "home"),
            "TMPDIR": str(self.temporary),
            "CLAUDE_CODE_TMPDIR": str(self.temporary),
            _MARK: str(self.root),
        }

    def end_processes(self) -> None:
        processes.end(_MARK, str(self.root), descendants=True)


@contextmanager
def scratch_for(workspace_id: str) -> Iterator[Scratch]:
    """Workers that share a disk, as local ones do, keep out of each other's way by locks."""
    base = Path(Host.read().scratch_dir).resolve()
    base.mkdir(mode=0o700, parents=True, exist_ok=True)
    scratch = Scratch(base / checked(RANDOM_ID, workspace_id, "workspace id"))
    for leftover in base.iterdir():
        with suppress(OSError), _locked(leftover):
            processes.end(_MARK, str(leftover))
            _remove(leftover)
    with ExitStack() as stack:
        try:
            scratch.root.mkdir()
            stack.enter_context(_locked(scratch.root))
            for name in ("workspace", "tmp", "home"):
                (scratch.root / name).mkdir()
        except (FileExistsError, BlockingIOError, FileNotFoundError):
            message = "A fork of this session is using its directory."
            raise SessionBusyError(message, token=None, until=0) from None
        processes.adopt_orphans()
        # The SDK makes its config directory with `tempfile`, and transcripts record paths in it.
        outer, tempfile.tempdir = tempfile.gettempdir(), str(scratch.temporary)
        try:
            yield scratch
        finally:
            tempfile.tempdir = outer
            scratch.end_processes()
            processes.reap()
            _remove(scratch.root)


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


def _remove(root: Path) -> None:
    for parent, directories, _ in os.walk(root):
        for name in directories:  # tools such as `go` leave read-only directories
            if not (path := Path(parent, name)).is_symlink():
                with suppress(OSError):
                    path.chmod(0o700)
    shutil.rmtree(root, ignore_errors=True)
