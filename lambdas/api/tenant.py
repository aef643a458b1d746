"""The caller's tenant, and the only way from a route to a session."""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace

from lambdas.api.schemas import UUID
from lambdas.runtime.stores import store_for, transcript_of
from lambdas.runtime.telemetry import logger
from lambdas.turns.book import TurnBook
from lambdas.turns.entries import Entry
from lambdas.turns.wakeups import WakeUp
from store_adapter import Records, SessionNotFoundError, heads
from store_adapter.batches import Batch
from store_adapter.heads import Fence, Head
from store_adapter.transcripts import Transcripts
from store_adapter.views import Transcript

_SESSIONS = uuid.UUID("0c6e2b0a-93d4-4b7c-8f55-2a6f4f1d7c30")


@dataclass(frozen=True)
class OpenSession:
    """One generation of a session. Once it is deleted, every write through this fails."""

    main: Transcript
    records: Records
    transcripts: Transcripts

    @property
    def book(self) -> TurnBook:
        return TurnBook(self.records)

    def head(self) -> Head:
        return self.records.fence.verify(self.records.backend)

    def load(self, subpath: str | None = None) -> list[Entry]:
        return self.transcripts.load(replace(self.main, subpath=subpath), self.head()) or []

    def subpaths(self) -> list[str]:
        return self.transcripts.subpaths(self.main.address, self.head())

    def append(self, entries: list[Entry], subpath: str | None = None) -> None:
        self.transcripts.append(
            replace(self.main, subpath=subpath), Batch(entries), self.records.fence
        )

    def polls(self, seconds: float) -> Iterator[None]:
        """The rounds of a long poll: quick at first, then five a second."""
        started = checked = time.monotonic()
        yield
        while (elapsed := time.monotonic() - started) < seconds:
            time.sleep(min(0.03 + elapsed / 25, 0.2))
            if time.monotonic() > checked + 1:
                checked = time.monotonic()
                self.head()
            yield


class Tenant:
    def __init__(self, name: str, correlation_id: str) -> None:
        self.name = name
        self.correlation_id = correlation_id
        self.store = store_for(name, retry_seconds=5)

    def find(self, session_id: str) -> OpenSession | None:
        if not re.fullmatch(UUID, session_id):
            return None
        logger.append_keys(session_id=session_id)
        head = heads.read(self.store.backend, self.transcript(session_id).address)
        if head is None:
            return None
        return self.opened(session_id, Records(self.store.backend, Fence(head.generation)))

    def session(self, session_id: str) -> OpenSession:
        if found := self.find(session_id):
            return found
        raise SessionNotFoundError(f"There is no session {session_id[:64]!r}.")

    def opened(self, session_id: str, records: Records) -> OpenSession:
        return OpenSession(self.transcript(session_id), records, Transcripts(records.backend))

    def transcript(self, session_id: str) -> Transcript:
        return transcript_of(self.store, session_id)

    def new_session_id(self, idempotency_key: str | None) -> str:
        """The same key gives the same id, which is all it takes to create a session once."""
        if idempotency_key is None:
            return str(uuid.uuid4())
        return str(uuid.uuid5(_SESSIONS, json.dumps([self.name, idempotency_key])))

    def wake(self, session_id: str) -> None:
        WakeUp(tenant=self.name, session_id=session_id).send()


def digest(*request: object) -> str:
    """Tells a repeat of a request from another request under the same idempotency key."""
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
