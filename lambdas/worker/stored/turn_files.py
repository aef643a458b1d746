"""Restores and saves a turn's files and memory, and turns their errors into the turn's."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from anyio.to_thread import run_sync

from lambdas.files import ignoring
from lambdas.files.models import WorkspaceFullError
from lambdas.turns.models import Failure
from lambdas.worker.interfaces import MemoryScope, Scrub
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

    async def restore_files(self, ignore: Sequence[str], memory: MemoryScope, scrub: Scrub) -> None:
        def restore() -> None:
            with self._lock, _failing_the_turn():
                self._memory.restore(memory, scrub)
                self._files.restore(ignoring.matcher(ignore), scrub)
                self._restored = True

        await run_sync(restore)

    async def save_files(self) -> list[Failure]:
        """Makes no request if nothing has changed."""

        def save() -> list[Failure]:
            with self._lock, _failing_the_turn():
                if not self._restored:  # the files that are missing would count as deleted
                    return []
                self._memory.checkpoint()
                conflicts = self._files.checkpoint()
            return [Failure(code="file_conflict", message=it.message) for it in conflicts]

        return await run_sync(save)


@contextmanager
def _failing_the_turn() -> Iterator[None]:
    try:
        yield
    except WorkspaceFullError as error:
        raise TurnError("workspace_too_large", str(error)) from error
    except PermissionError as error:
        raise TurnError("workspace_unreadable", str(error)) from error
