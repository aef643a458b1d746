"""Errors as `application/problem+json` (RFC 9457)."""

import json
import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.exceptions import NotFoundError
from aws_lambda_powertools.event_handler.openapi.exceptions import RequestValidationError
from pydantic import ValidationError

from lambdas.files.models import (
    ArchiveTooLargeError,
    InvalidArchiveError,
    NoSnapshotError,
    PathConflictError,
    UnsafePathError,
    WorkspaceFullError,
    WouldReplaceError,
)
from lambdas.runtime.telemetry import logger
from lambdas.turns.queue import RefusedError
from store_adapter import (
    ConfigurationError,
    CorruptSessionError,
    InvalidInputError,
    RecordConflictError,
    SessionBusyError,
    SessionNotFoundError,
    StoreUnavailableError,
    UnsupportedFormatError,
)

MEDIA_TYPE = "application/problem+json"

_PROBLEMS: dict[str, tuple[int, type[Exception] | None]] = {
    "budget_ceiling": (403, None),
    "operator_required": (403, None),
    "session_not_found": (404, SessionNotFoundError),
    "no_snapshot": (409, NoSnapshotError),
    "path_conflict": (409, PathConflictError),
    "conflict": (409, RecordConflictError),
    "session_busy": (409, SessionBusyError),
    "file_exists": (412, WouldReplaceError),
    "archive_too_large": (413, ArchiveTooLargeError),
    "workspace_too_large": (413, WorkspaceFullError),
    "idempotency_key_reused": (422, None),
    "invalid_input": (422, None),
    "invalid_request": (422, InvalidInputError),
    "invalid_archive": (422, InvalidArchiveError),
    "invalid_path": (422, UnsafePathError),
    "tenant_busy": (429, None),
    "too_many_turns": (429, None),
    "misconfigured": (500, ConfigurationError),
    "session_damaged": (500, CorruptSessionError),
    "unsupported_format": (500, UnsupportedFormatError),
    "store_unavailable": (503, StoreUnavailableError),
}
"""Each code's status, and the error that has no code of its own. Any other refusal is a 409."""
_NOT_A_FIELD = r"query|header|path|str|list|Import\w*|.*\[.*"
"""Parts of an error's location that name where a parameter is, or a member of a union."""


class ProblemError(Exception):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.code = code

    def response(self) -> Response[str]:
        title = HTTPStatus(self.status).phrase
        body = {"title": title, "status": self.status, "code": self.code, "detail": str(self)}
        headers = {"WWW-Authenticate": "Bearer"} if self.status == 401 else {}
        return Response(self.status, MEDIA_TYPE, json.dumps(body), headers)


class ForbiddenInSessionError(ProblemError):
    """It tells the audit trail the session, which a request to AG-UI or MCP has in its body."""

    def __init__(self, session_id: str, code: str, detail: str) -> None:
        super().__init__(403, code, detail)
        self.session_id = session_id


class NotAllowedError(ProblemError):
    """A refusal for lack of permission whose status is not 403."""


def key_reused() -> ProblemError:
    detail = "This Idempotency-Key was already used for a different request."
    return ProblemError(422, "idempotency_key_reused", detail)


def explain(error: Exception) -> ProblemError:
    """The reply for an error. A fault of the service is logged."""
    problem = classify(error)
    if problem.status >= 500 and problem is not error:
        logger.error("Request failed", exc_info=error)
    return problem


def classify(error: Exception) -> ProblemError:
    if isinstance(error, ProblemError):
        return error
    if isinstance(error, RefusedError):
        return ProblemError(_PROBLEMS.get(error.code, (409,))[0], error.code, str(error))
    if isinstance(error, NotFoundError):
        return ProblemError(404, "route_not_found", "There is no such route. See docs/api.md.")
    if isinstance(error, RequestValidationError | ValidationError):
        faults = dict.fromkeys(map(_described, error.errors()[:5]))
        return ProblemError(422, "invalid_request", "; ".join(faults)[:2000])
    known = ((status, code) for code, (status, kind) in _PROBLEMS.items() if kind is type(error))
    status, code = next(known, (500, "internal_error"))
    unexpected = "The request failed. The log has the cause, under this reply's X-Correlation-Id."
    return ProblemError(status, code, unexpected if code == "internal_error" else str(error))


def _described(fault: Mapping[str, Any]) -> str:
    """As "field: Sentence"."""
    location = [str(part) for part in fault["loc"]]
    unknown = [location.pop()] if fault["type"] == "extra_forbidden" else []
    field = ".".join([*(it for it in location if not re.fullmatch(_NOT_A_FIELD, it)), *unknown])
    message: str = fault["msg"].removeprefix("Value error, ")
    return f"{field}: {message}" if field else message
