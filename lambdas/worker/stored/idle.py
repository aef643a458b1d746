"""A session that `/warm` names. It is read with no lease, so that it holds up no turn."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import run_sync

from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import store_for
from lambdas.tenants.repository import repository_for
from lambdas.turns.models import ClientTool, Ledger, Profile
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.wakeups import WorkRequest
from lambdas.worker.files.scratch import Scratch, scratch_for
from lambdas.worker.stored.memory import Memory
from lambdas.worker.stored.session_files import SessionFiles
from lambdas.worker.stored.turn_files import TurnFiles
from store_adapter import SessionHandle


@asynccontextmanager
async def idle(request: WorkRequest) -> AsyncIterator["StoredIdleSession | None"]:
    """None if a turn has come meanwhile. The history stays in this environment's cache."""
    store = store_for(request.tenant, request.credentials)
    session = await run_sync(store.blocking.get, request.session_id)
    repository = repository_for(request.tenant, request.session_id, session.records)
    history, (profile, tools) = await asyncio.gather(
        run_sync(session.load), run_sync(repository.profile)
    )
    if not (ledger := await run_sync(repository.ledger)).idle:
        yield None
        return
    with scratch_for(ledger.workspace_id, session.records.generation) as scratch:
        yield StoredIdleSession(request, session, scratch, history, ledger, profile, tools)


class StoredIdleSession(TurnFiles):
    """See `IdleSession`."""

    def __init__(
        self,
        request: WorkRequest,
        session: SessionHandle,
        scratch: Scratch,
        history: list[Entry],
        ledger: Ledger,
        profile: Profile,
        client_tools: list[ClientTool],
    ) -> None:
        memory = Memory(request, profile, scratch.memory, session.records)
        super().__init__(SessionFiles(session.records, scratch, Limits.read()), memory)
        self.tenant, self.session_id = request.tenant, request.session_id
        self._session, self.scratch, self.history = session, scratch, history
        self.ledger, self.profile, self.client_tools = ledger, profile, client_tools

    async def subpaths(self) -> list[str]:
        return await run_sync(self._session.subpaths)

    async def load(self, subpath: str) -> list[Entry]:
        return await run_sync(self._session.load, subpath)
