"""A turn in the store, under its session's lease."""

import asyncio
import hashlib
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from functools import partial
from typing import Any, cast

from anyio.to_thread import run_sync
from claude_agent_sdk import SessionKey

from lambdas.authoring import OAuth
from lambdas.files import ignoring
from lambdas.runtime.invoking import lambda_client
from lambdas.runtime.settings import PROJECT, Limits, Sandboxes
from lambdas.runtime.stores import client, store_for
from lambdas.sandbox.messages import EVERY_COMMAND
from lambdas.tenants import follow_ups, secrets
from lambdas.tenants.prices import Cost
from lambdas.tenants.repository import repository_for
from lambdas.turns import changes
from lambdas.turns.models import Event, Failure, Prompt, Turn
from lambdas.turns.queue import NewEvent
from lambdas.turns.reader import Look
from lambdas.turns.repository import Rule, TurnRepository
from lambdas.turns.states import Status
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.wakeups import WorkRequest
from lambdas.worker.files.scratch import Scratch, scratch_for
from lambdas.worker.interfaces import Assignment
from lambdas.worker.limits.deadline import TOOL_SECONDS
from lambdas.worker.stored.budget import BudgetCheck
from lambdas.worker.stored.memory import Memory
from lambdas.worker.stored.sandbox import SessionSandbox
from lambdas.worker.stored.sandbox_files import SandboxFiles
from lambdas.worker.stored.sandbox_function import SandboxFunction
from lambdas.worker.stored.session_files import SessionFiles
from lambdas.worker.stored.turn_files import TurnFiles
from store_adapter import Session, encode

RETRY_SECONDS = 30


@asynccontextmanager
async def opened(request: WorkRequest) -> AsyncIterator["StoredTurn | None"]:
    """Take the session's lease. None if the request's turn is no longer the one to run."""
    store = store_for(request.tenant, request.credentials, retry_seconds=RETRY_SECONDS)
    lease = timedelta(seconds=request.deadline - time.time())
    async with store.open_session(
        request.session_id, lease, token=request.lease_token, create=False
    ) as session:
        repository = repository_for(request.tenant, request.session_id, session.records)
        (ledger, turn), (profile, tools) = await asyncio.gather(
            run_sync(repository.oldest_unfinished, request.turn_id), run_sync(repository.profile)
        )
        if turn is None or turn.turn_id != request.turn_id or not _is_due(turn, request):
            yield None
            return
        ids = request.tenant, request.session_id
        assignment = Assignment(*ids, turn, ledger, profile, tools, request.deadline)
        with scratch_for(ledger.workspace_id, session.records.generation) as scratch:
            yield StoredTurn(request, assignment, scratch, session, repository)


def _is_due(turn: Turn, request: WorkRequest) -> bool:
    return turn.job is not None if request.check else turn.status is not Status.WAITING


class StoredTurn(TurnFiles):
    """See `TurnStore`."""

    def __init__(
        self,
        request: WorkRequest,
        assignment: Assignment,
        scratch: Scratch,
        session: Session,
        repository: TurnRepository,
    ) -> None:
        memory = Memory(request, assignment.profile, scratch.memory, session.records)
        super().__init__(SessionFiles(session.records, scratch, Limits.read()), memory)
        self.assignment, self.scratch = assignment, scratch
        self.history = session.history
        self.secret = secrets.reader(request.tenant, request.credentials)
        self._request = request
        self._session = session
        self._repository = repository
        self._turn = assignment.turn
        self._budget = BudgetCheck(request, assignment.ledger)
        self._sandboxes = assignment.ledger.sandboxes
        self._opened_tokens: dict[str, dict[str, str]] = {}

    async def start(self, version: str | None) -> Turn:
        def commit() -> Turn:
            snapshot = self._files.snapshot(self._turn)
            if self._turn.job:  # what a check writes is among the turn's changes too
                if snapshot:
                    self._session.records.commit(*snapshot)
                return self._turn
            start = partial(changes.start, history_length=len(self.history), version=version)
            return self._repository.apply_with(snapshot, start, self._turn.turn_id)

        return await run_sync(commit)

    async def prompt(self) -> Prompt:
        return await run_sync(self._repository.prompt, self._turn.turn_id)

    async def subpaths(self) -> list[str]:
        return await self._session.store.list_subkeys(self._key(None))

    async def load(self, subpath: str) -> list[Entry]:
        return cast("list[Entry]", await self._session.store.load(self._key(subpath)) or [])

    async def append(
        self, entries: list[Entry], subpath: str | None = None, *, can_wait: bool = False
    ) -> None:
        await self._session.store.append(self._key(subpath), cast(Any, entries), can_wait=can_wait)

    async def flush(self) -> None:
        await self._session.flush()

    async def published(self) -> list[Event]:
        found = self._repository.events(self._turn.events_after, self.assignment.ledger)
        return await run_sync(lambda: [it for it in found if it.turn_id == self._turn.turn_id])

    async def publish(self, events: Sequence[NewEvent]) -> None:
        await run_sync(self._repository.publish, self._turn.turn_id, events)

    async def look(self, *, exact: bool = False) -> Look:
        look = partial(self._repository.look, self._turn.turn_id, exact=exact)
        return await run_sync(look, abandon_on_cancel=True)

    async def change(self, rule: Rule) -> Turn:
        return await run_sync(self._repository.apply, rule, self._turn.turn_id)

    async def check_budget(self, unrecorded_usd: float) -> Failure | None:
        return await run_sync(self._budget.check, unrecorded_usd)

    async def abandon(self, spent: Cost) -> None:
        records = self._session.records
        await run_sync(self._budget.abandon, records, self._turn, spent.usd, spent.usage)

    def sandbox(self, *, internet: bool, ignore: Sequence[str]) -> SessionSandbox | None:
        if not (name := Sandboxes.read().function(internet=internet)):
            return None

        def abandon() -> None:
            self._repository.apply(changes.replace_sandbox, self._turn.turn_id)
            self._sandboxes += 1

        function = partial(self._sandbox_function, name, self._turn.invocations)
        files = SandboxFiles(self, self.scratch, ignoring.rules_of(ignore))
        return SessionSandbox(function, abandon, files, str(self.scratch.root), self._turn.turn_id)

    async def stop_earlier_commands(self) -> None:
        if Sandboxes.read().transfer_bucket:
            earlier = self._turn.invocations - 1
            await run_sync(lambda: self._sandbox_function("", earlier).stop(EVERY_COMMAND))

    def _sandbox_function(self, name: str, invocation: int) -> SandboxFunction:
        """A redaction changes the session's generation, and so its sandbox."""
        request, generation = self._request, self._session.records.generation
        parts = json.dumps([request.tenant, request.session_id, generation, self._sandboxes])
        tenant_id = hashlib.sha256(parts.encode()).hexdigest()[:32]
        return SandboxFunction(
            lambda_client(),
            client("s3", request.credentials),
            name,
            tenant_id,
            bucket=str(Sandboxes.read().transfer_bucket),
            folder=f"{encode(request.tenant)}/{tenant_id}",
            stop_name=f"{request.turn_id}-{invocation}.stop",
        )

    def token(self, name: str, oauth: OAuth, secret: Callable[[str], str]) -> str:
        from lambdas.tenants.connections.tokens import access_token  # most agents have none

        request, user = self._request, self.assignment.profile.user
        store, until = store_for(request.tenant, request.credentials), request.deadline
        if opened := self._opened_tokens.setdefault(name, {}):
            until = min(until, time.time() + TOOL_SECONDS)  # the next call will ask again
        return access_token(
            store,
            request.credentials,
            user,
            name,
            oauth,
            secret=secret,
            needed_until=until,
            opened=opened,
        )

    def follow_up(self, key: str, prompt: str, at: datetime) -> str:
        ids, records = (self._request.tenant, self._request.session_id), self._session.records
        return follow_ups.arrange(records, *ids, self._turn, key=key, prompt=prompt, at=at)

    def _key(self, subpath: str | None) -> SessionKey:
        main: SessionKey = {"project_key": PROJECT, "session_id": self._request.session_id}
        return {**main, "subpath": subpath} if subpath else main
