"""`DynamoDBSessionStore`: the SDK's `SessionStore` protocol, plus leases and sweeping."""

from __future__ import annotations

import re
import time
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any, cast

import anyio
from anyio.to_thread import run_sync

from ._aws.backend import Backend, default_client, explained, settled
from ._sessions import leases, listing, sweep
from ._sessions.heads import Fence, Head
from ._transcripts.batches import Batch, Entry
from ._transcripts.transcripts import Transcripts
from ._transcripts.views import MAX_VIEWS, Cache, Transcript
from .blocking import BlockingStore
from .errors import InvalidInputError, SessionStoreError, StoreUnavailableError
from .keys import Address, encode, random_id
from .session import Session

if TYPE_CHECKING:
    from claude_agent_sdk import (
        SessionKey,
        SessionListSubkeysKey,
        SessionStoreEntry,
        SessionStoreListEntry,
        SessionSummaryEntry,
    )
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_s3 import S3Client


class DynamoDBSessionStore:
    """Stores Claude Agent SDK sessions in a DynamoDB table, with large payloads in an S3 bucket.

    Args:
        table_name: A table shaped as `create_resources` makes it.
        bucket_name: A bucket for this store alone.
        namespace: A tenant. It starts every partition key and object key.
        project_key: Replaces the project key that the SDK derives from the working directory, so
            that a session resumes from any directory.
        ttl: How long a session lasts after its last write. None keeps it for ever.
        dynamodb_client: A boto3 low-level client.
        s3_client: A boto3 low-level client.
        clock: Returns epoch seconds.
        retry_for: How long one request is retried through throttling, conflicts and outages.
        cache: Shares what is remembered of transcripts with other stores on the same table.
    """

    def __init__(
        self,
        table_name: str,
        bucket_name: str,
        namespace: str = "default",
        project_key: str | None = None,
        ttl: timedelta | None = timedelta(days=30),
        dynamodb_client: DynamoDBClient | None = None,
        s3_client: S3Client | None = None,
        clock: Callable[[], float] = time.time,
        retry_for: timedelta = timedelta(seconds=10),
        cache: Cache | None = None,
    ) -> None:
        if ttl is not None and ttl <= timedelta():
            raise InvalidInputError("ttl must be positive, or None to keep sessions for ever.")
        with explained("Creating the AWS clients"):
            self.backend = Backend(
                table=table_name,
                bucket=bucket_name,
                dynamodb=dynamodb_client or default_client("dynamodb"),
                s3=s3_client or default_client("s3"),
                ttl=None if ttl is None else ttl.total_seconds(),
                clock=clock,
                retry_for=retry_for.total_seconds(),
            )
        self.namespace = namespace
        self.project_key = project_key
        self.transcripts = Transcripts(self.backend, cache or Cache())
        self._namespace = encode(namespace)
        self._in_doubt: OrderedDict[tuple[Transcript, int, str], str] = OrderedDict()

    @property
    def blocking(self) -> BlockingStore:
        """The same sessions, for code that is not async. It needs a `project_key`."""
        if self.project_key is None:
            raise InvalidInputError("The blocking interface needs a store with a project_key.")
        return BlockingStore(self.transcripts, self._namespace, self._project(""))

    def transcript(self, key: SessionKey | SessionListSubkeysKey) -> Transcript:
        """Where the SDK's `key` is stored."""
        project, session_id = self._project(key["project_key"]), key["session_id"]
        address = Address(self._namespace, project, encode(session_id))
        return Transcript(address, session_id, cast("SessionKey", key).get("subpath"))

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        if entries:
            batch = Batch(cast(Any, list(entries)))
            await run_sync(self._append, self.transcript(key), batch, id(entries))

    def _append(self, transcript: Transcript, batch: Batch, list_id: int) -> None:
        # After a failure the SDK calls again with the very same list. That is one append, not
        # two, and the first try may have landed.
        call = (transcript, list_id, batch.fingerprint)
        batch.id = self._in_doubt.pop(call, batch.id)
        try:
            self.transcripts.append(transcript, batch)
        except StoreUnavailableError:
            self._in_doubt[call] = batch.id
            if len(self._in_doubt) > MAX_VIEWS:
                self._in_doubt.popitem(last=False)
            raise

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        entries = await run_sync(self.transcripts.load, self.transcript(key))
        return cast("list[SessionStoreEntry] | None", entries)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        def read() -> list[SessionStoreListEntry]:
            found = listing.with_transcripts(
                self.backend, self._namespace, self._project(project_key)
            )
            return [{"session_id": h.session_id(self.backend), "mtime": h.mtime} for h in found]

        return await run_sync(settled, read)

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        def read() -> list[SessionSummaryEntry]:
            found = listing.with_transcripts(
                self.backend, self._namespace, self._project(project_key)
            )
            infos = (listing.SessionInfo.of(self.backend, head) for head in found)
            return [
                {"session_id": i.session_id, "mtime": i.mtime, "data": i.summary} for i in infos
            ]

        return await run_sync(settled, read)

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        return await run_sync(self.transcripts.subpaths, self.transcript(key).address)

    async def delete(self, key: SessionKey) -> None:
        await run_sync(self.transcripts.delete, self.transcript(key))

    async def list_recent(
        self, project_key: str = "", *, limit: int = 20, cursor: str | None = None
    ) -> listing.SessionPage:
        """A page of sessions, most recently active first. Its cost follows `limit` alone."""
        project = self._project(project_key)
        return await run_sync(listing.recent, self.backend, self._namespace, project, limit, cursor)

    async def sweep(self) -> sweep.SweepReport:
        """Remove this namespace's expired sessions and orphaned data, sparing writes in flight."""
        return await run_sync(sweep.sweep, self.backend, self._namespace)

    @asynccontextmanager
    async def open_session(
        self,
        session_id: str,
        lease: timedelta = timedelta(minutes=15),
        *,
        token: str | None = None,
        take_over: str | None = None,
        create: bool = True,
    ) -> AsyncIterator[Session]:
        """Hold a session for one turn. Leaving the block raises unless everything was stored.

        Args:
            session_id: A UUID.
            lease: How long the session is ours. It is not renewed: make it outlast the turn.
            token: A unique name for the lease; random by default.
            take_over: The token of a holder that is known to be dead.
            create: Whether to start the session if it does not exist.

        Raises:
            SessionBusyError: Someone else holds the lease.
        """
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.project_key or ""):
            raise InvalidInputError(
                "open_session needs a store with a project_key of 1 to 64 letters, digits, - or _."
            )
        if lease <= timedelta():
            raise InvalidInputError("The lease must be positive.")
        main = self.transcript({"project_key": "", "session_id": session_id})

        def begin() -> tuple[Head, list[Entry], bool]:
            head, created = leases.acquire(
                self.backend,
                main.address,
                session_id,
                token=token or random_id(),
                seconds=lease.total_seconds(),
                take_over=take_over,
                create=create,
            )
            try:
                return head, self.transcripts.load(main, head) or [], created
            except SessionStoreError:
                with suppress(SessionStoreError):
                    leases.revoke(self.backend, Fence(head.generation, head.lease))
                raise

        session = Session(self, main, *await run_sync(begin))
        try:
            yield session
        finally:
            with anyio.CancelScope(shield=True):
                await session.close()

    def _project(self, project_key: str) -> str:
        return encode(project_key if self.project_key is None else self.project_key)
