"""Restores and saves the workspace and the memory, and turns their errors into the turn's."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from anyio.to_thread import run_sync

from lambdas.files import ignoring
from lambdas.files.merging import Conflict
from lambdas.files.models import WorkspaceFullError
from lambdas.worker.files.memory import Memory
from lambdas.worker.files.session_files import SessionFiles
from lambdas.worker.outcome import TurnError


class Checkpoints:
    def __init__(
        self, files: SessionFiles, memory: Memory, warn: Callable[[str, str], None]
    ) -> None:
        self._files = files
        self.memory = memory
        self._warn = warn
        self._lock = threading.Lock()  # parallel calls each end in a checkpoint
        self._restored = False
        self._untold: list[str] = []

    async def restore(self, ignore: Iterable[str] = ()) -> None:
        """`ignore` has the `.gitignore` patterns of what checkpoints leave alone."""
        try:
            ignored = ignoring.matcher(ignore)
        except ValueError as error:
            raise TurnError("agent_failed", f"Workspace(ignore=): {error}") from error
        await run_sync(self._restore, ignored)

    async def checkpoint(self) -> None:
        """Makes no request if nothing has changed, or if the restore did not finish."""
        for conflict in await run_sync(self._checkpoint):
            self._warn("file_conflict", conflict.message)
            self._untold.append(conflict.message)

    def take_conflicts(self) -> str:
        """For the model, once: a file that it wrote may now hold someone else's version."""
        untold, self._untold = self._untold, []
        return "\n".join(untold)

    def _restore(self, ignored: ignoring.Ignored | None) -> None:
        with self._lock, _failing_the_turn():
            self.memory.restore()
            self._files.restore(ignored)
            self._restored = True

    def _checkpoint(self) -> list[Conflict]:
        with self._lock, _failing_the_turn():
            if not self._restored:  # the files that are missing would count as deleted
                return []
            self.memory.checkpoint()
            return self._files.checkpoint()


@contextmanager
def _failing_the_turn() -> Iterator[None]:
    try:
        yield
    except WorkspaceFullError as error:
        raise TurnError("workspace_too_large", str(error)) from error
    except PermissionError as error:
        raise TurnError("workspace_unreadable", str(error)) from error
