"""The caller's tenant, and the only way from a route to a session."""

import hashlib
import json
import re
import time
import uuid
from collections.abc import Iterator

from lambdas.api.schemas import UUID
from lambdas.runtime.stores import store_for
from lambdas.runtime.telemetry import logger
from lambdas.turns.wakeups import WakeUp
from store_adapter import SessionHandle, SessionNotFoundError

_SESSIONS = uuid.UUID("0c6e2b0a-93d4-4b7c-8f55-2a6f4f1d7c30")


def polls(session: SessionHandle, seconds: float) -> Iterator[None]:
    """The rounds of a long poll: quick at first, then five a second."""
    started = checked = time.monotonic()
    yield
    while (elapsed := time.monotonic() - started) < seconds:
        time.sleep(min(0.03 + elapsed / 25, 0.2))
        if time.monotonic() > checked + 1:
            checked = time.monotonic()
            session.records.verify()
        yield


class Tenant:
    def __init__(self, name: str, correlation_id: str) -> None:
        self.name = name
        self.correlation_id = correlation_id
        self.sessions = store_for(name, retry_seconds=5).blocking

    def find(self, session_id: str) -> SessionHandle | None:
        if not re.fullmatch(UUID, session_id):
            return None
        logger.append_keys(session_id=session_id)
        return self.sessions.find(session_id)

    def session(self, session_id: str) -> SessionHandle:
        if found := self.find(session_id):
            return found
        raise SessionNotFoundError(f"There is no session {session_id[:64]!r}.")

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
