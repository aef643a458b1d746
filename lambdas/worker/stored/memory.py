"""An agent's memory: a directory that its sessions share."""

from pathlib import Path

from lambdas.files.models import Listing, WorkspaceFullError
from lambdas.runtime.stores import store_for
from lambdas.tenants.memories import Memories, files_of
from lambdas.turns.models import Failure, Profile
from lambdas.turns.wakeups import WorkRequest
from lambdas.worker.files.directory import Incoming, SavedDirectory
from lambdas.worker.interfaces import MemoryScope, Scrub
from store_adapter import Records, SessionNotFoundError

_ERASED = Failure(code="memory_not_saved", message="The memory was erased during the turn.")


class Memory:
    """What goes wrong with a memory is a warning: the turn's own work is still good. It blocks."""

    def __init__(
        self, request: WorkRequest, profile: Profile, directory: Path, session: Records
    ) -> None:
        self._request = request
        self._profile = profile
        self._directory = directory
        self._session = session
        self._saved: tuple[Records, SavedDirectory] | None = None
        self.restored: Listing = {}
        self._notices: list[Failure] = []
        self._unsaved: Failure | None = None

    @property
    def warnings(self) -> list[Failure]:
        return [*self._notices, self._unsaved] if self._unsaved else self._notices

    def restore(self, scope: MemoryScope, scrub: Scrub) -> None:
        if scope is None:
            return
        request, owner = self._request, self._profile.user if scope == "user" else None
        store = store_for(request.tenant, request.credentials, retry_seconds=30)
        memories = Memories(store)
        if (memory := memories.find(self._profile.agent, owner)) is None:
            memory, begun = memories.create(self._profile.agent, owner)
            # An erasure takes sessions first. If ours exists, it has not reached memory yet.
            if begun and store.blocking.find(request.session_id) is None:
                memory.delete()
                self._session.verify()
        saved = SavedDirectory(files_of(memory), self._directory, scrub=scrub)
        saved.restore()
        self._saved, self.restored = (memory.records, saved), dict(saved.listing)

    @property
    def directories(self) -> list[SavedDirectory]:
        return [self._saved[1]] if self._saved else []

    def checkpoint(self, incoming: Incoming | None = None) -> None:
        if self._saved is None:
            return
        records, saved = self._saved
        try:
            conflicts = saved.checkpoint(incoming=incoming).conflicts
        except (WorkspaceFullError, PermissionError) as error:
            self._unsaved = Failure(code="memory_not_saved", message=str(error))
        except SessionNotFoundError:
            self._saved, self._unsaved = None, _ERASED
            records.discard_attachments()
        else:
            self._unsaved = None
            self._notices += [Failure(code="memory_conflict", message=c.message) for c in conflicts]
