"""Restores and saves a turn's files and memory, and turns their errors into the turn's."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from anyio.to_thread import run_sync

from lambdas.files import ignoring
from lambdas.files.models import Listing, WorkspaceFullError
from lambdas.turns.models import Failure
from lambdas.worker.files.directory import Incoming, Saved, SavedDirectory
from lambdas.worker.interfaces import MemoryScope, Save, Scrub
from lambdas.worker.outcome import TurnError
from lambdas.worker.stored.memory import Memory
from lambdas.worker.stored.session_files import SessionFiles


class TurnFiles:
    """See `Files`."""

    def __init__(self, files: SessionFiles, memory: Memory) -> None:
        self._files = files
        self._memory = memory
        self._lock = threading.Lock()  # parallel calls each end in a save
        self._restored = False

    @property
    def memory_warnings(self) -> list[Failure]:
        return self._memory.warnings

    @property
    def listings(self) -> list[Listing]:
        return [*(dict(it.listing) for it in self._files.directories), self._memory.restored]

    async def restore_files(self, ignore: Sequence[str], memory: MemoryScope, scrub: Scrub) -> None:
        def restore() -> None:
            with self._lock, _failing_the_turn():
                self._memory.restore(memory, scrub)
                self._files.restore(ignoring.matcher(ignore), scrub)
                self._restored = True

        await run_sync(restore)

    async def save_files(self) -> Save:
        """Makes no request if nothing has changed."""

        def save() -> Save:
            with self._lock, _failing_the_turn():
                if not self._restored:  # the files that are missing would count as deleted
                    return Save()
                self._memory.checkpoint()
                return reported(self._files.checkpoint())

        return await run_sync(save)

    async def save_output(self) -> None:
        def save() -> None:
            with self._lock, _failing_the_turn():
                self._files.save_spills()

        await run_sync(save)

    @contextmanager
    def directories(self) -> Iterator[dict[str, SavedDirectory]]:
        """By their names on the disk. No save changes them meanwhile."""
        with self._lock:
            yield {it.root.name: it for it in (*self._files.directories, *self._memory.directories)}

    def accept(self, workspace: Incoming, memory: Incoming | None) -> Saved:
        """Save what a command has changed. It blocks, and may raise `WorkspaceFullError`."""
        with self._lock:
            saved = self._files.accept(workspace)
            if memory and memory.changes:
                self._memory.checkpoint(memory)
            return saved


def reported(saved: Saved) -> Save:
    return Save(saved.changed, [it.message for it in saved.conflicts])


@contextmanager
def _failing_the_turn() -> Iterator[None]:
    try:
        yield
    except WorkspaceFullError as error:
        raise TurnError("workspace_too_large", str(error)) from error
    except PermissionError as error:
        raise TurnError("workspace_unreadable", str(error)) from error
