"""Writing to the audit trail. The item comes first, so nothing happens that it does not show."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, TypedDict, Unpack, cast

from lambdas.runtime.telemetry import logger
from lambdas.runtime.times import timestamp
from lambdas.service import problems
from lambdas.service.access.caller import Caller, digest
from lambdas.service.problems import ForbiddenInSessionError, NotAllowedError
from lambdas.service.schemas import UUID
from lambdas.tenants import audit
from lambdas.tenants.audit import Action, AuditItem, Rate
from lambdas.turns.layout import TURN_ID
from store_adapter import SessionStoreError

REFUSALS_AN_HOUR = 30


class Details(TypedDict, total=False):
    user: str | None
    session_id: str | None
    turn_id: str | None
    tool: str | None
    digest: str | None
    target: str | None
    people: list[str]


class Entry:
    """The item of one action, for code that checks and acts in a loop.

    `write` does nothing the second time. If the block is refused after it, a second item says so.
    """

    def __init__(self, caller: Caller, action: Action) -> None:
        self._caller, self._action = caller, action
        self._written: Details | None = None

    def write(self, outcome: str, **details: Unpack[Details]) -> None:
        if self._written is None:
            record(self._caller, self._action, outcome, **details)
            self._written = details

    def __enter__(self) -> "Entry":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._written is None or not isinstance(error, Exception):
            return
        # After a fault of the service, the action may have happened or not.
        if problems.classify(error).status < HTTPStatus.INTERNAL_SERVER_ERROR:
            record(self._caller, self._action, "failed", **self._written)


@contextmanager
def recorded(
    caller: Caller, action: Action, outcome: str, **details: Unpack[Details]
) -> Iterator[None]:
    with Entry(caller, action) as entry:
        entry.write(outcome, **details)
        yield


def record(
    caller: Caller,
    action: Action,
    outcome: str,
    rate: Rate | None = None,
    **details: Unpack[Details],
) -> None:
    """Raises if the item cannot be written. Stopping an agent never has to wait for the trail."""
    item = AuditItem(
        at=timestamp(),
        action=action,
        outcome=outcome,
        role=cast(Any, caller.role.name.lower()),
        principal=caller.principal,
        correlation_id=caller.correlation_id,
        **{"user": caller.user, **cast(Any, details)},
    )
    is_optional = action in ("cancel", "refusal") or outcome in ("denied", "forgotten", "failed")
    try:
        audit.add(caller.tenant, item, rate, retry_seconds=1 if is_optional else 5)
    except SessionStoreError as error:
        if not is_optional:
            raise
        logger.error("An audit item was lost", action=action, outcome=outcome, error=str(error))


def record_paged(caller: Caller, action: Action, outcome: str, **details: Unpack[Details]) -> None:
    """For what takes many requests. Any of them may be the first, so each minute gets one item."""
    name = digest(caller.principal, caller.user, action, details)
    record(caller, action, outcome, Rate(name, 1, 60), **details)


@contextmanager
def refusals(
    caller: Caller, route: str | None, session_id: str | None = None, turn_id: str | None = None
) -> Iterator[None]:
    """Record it if the block is refused for lack of permission, even where the reply hides that."""
    try:
        yield
    except Exception as error:
        problem = problems.classify(error)
        hidden = caller.withheld[-1:] if problem.code == "session_not_found" else []
        if isinstance(error, ForbiddenInSessionError):
            session_id = error.session_id
        if hidden or problem.status == HTTPStatus.FORBIDDEN or isinstance(error, NotAllowedError):
            record(
                caller,
                "refusal",
                "private_session" if hidden else problem.code,
                Rate(digest(caller.principal, caller.user), REFUSALS_AN_HOUR, 3600),
                target=route,
                session_id=next(iter(hidden), _if_it_is(UUID, session_id)),
                turn_id=_if_it_is(TURN_ID, turn_id),
            )
        raise


def digest_of(input: dict[str, Any]) -> str:
    text = json.dumps(input, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def _if_it_is(pattern: str, text: str | None) -> str | None:
    return text if text and re.fullmatch(pattern, text) else None
