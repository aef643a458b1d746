"""The resolver, and how a route is declared on it."""

import functools
import inspect
import re
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Annotated, Any, Literal, TypeVar

from aws_lambda_powertools.event_handler import APIGatewayRestResolver, Response
from aws_lambda_powertools.event_handler.exceptions import NotFoundError
from aws_lambda_powertools.event_handler.openapi.params import Header, Query
from aws_lambda_powertools.event_handler.openapi.types import OpenAPIResponse
from pydantic import TypeAdapter

from lambdas.service import audit, problems
from lambdas.service.access import admission
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.http import CORS
from lambdas.service.schemas import MAX_NAME_CHARACTERS, Problem
from store_adapter import CorruptSessionError, SessionHandle, SessionNotFoundError

F = TypeVar("F", bound=Callable[..., Any])

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items in one page.")]
Cursor = Annotated[str | None, Query(max_length=8192, description="From the page before.")]
Wait = Annotated[float, Query(ge=0, le=25, description="Seconds to wait for a change.")]
Filter = Annotated[str | None, Query(max_length=MAX_NAME_CHARACTERS, description="Only those.")]
Tenants = Annotated[Literal["all"] | None, Query(description="For IAM callers and staff.")]
_ONCE = "Repeating a request with the same key does the work once."
IdempotencyKey = Annotated[
    str | None, Header(alias="idempotency-key", min_length=1, max_length=255, description=_ONCE)
]

_DESCRIPTIONS = {
    303: "The reply is too large for Lambda. Fetch it from `Location`, with no credentials.",
    422: "A problem. Its `code` is stable; docs/api.md lists them.",
}


BODIES: dict[str, Any] = {}
"""The type of each operation's JSON body, by the operation's id."""
PERMISSIONS: dict[str, Permission] = {}
"""What each operation requires of its caller, by the operation's id."""

app: APIGatewayRestResolver = APIGatewayRestResolver(
    enable_validation=True,
    cors=CORS,
    strip_prefixes=[re.compile(r".*?(?=/v1/)")],  # a custom domain's base path
)


@app.exception_handler([Exception, NotFoundError])  # type: ignore[untyped-decorator]
def _as_problem(error: Exception) -> Response[str]:
    return problems.explain(error).response()


def current_caller() -> Caller:
    current: Caller = app.context["caller"]
    return current


def route(
    method: str,
    path: str,
    replies: dict[int, Any],
    permission: Permission,
    *,
    or_deleted: bool = False,
) -> Callable[[F], F]:
    """Declare a route.

    `replies` gives each status its model, its media type, a tuple of those, or None for no body.

    The function runs only for a caller who has `permission`. Its parameter `session` gets the
    session that `<session_id>` names, and its parameter `body` gets the parsed JSON body. With
    `or_deleted`, the session may be a deleted one that is still kept.
    """

    def declare(function: F) -> F:
        if "<session_id>" in path and "session" not in inspect.signature(function).parameters:
            raise TypeError(f"{function.__name__} must take `session`, which is checked.")
        summary, _, description = (function.__doc__ or "").partition("\n\n")
        responses = {status: _described(status, body) for status, body in replies.items()}
        responses[422] = _described(422, Problem, problems.MEDIA_TYPE)
        # Powertools would serialise a reply again by this, and take a file's bytes for text.
        del function.__annotations__["return"]
        app.route(
            f"/v1{path}",
            method,
            summary=summary.rstrip("."),
            description=" ".join(description.split()) or None,
            operation_id=function.__name__,
            responses=responses,
            status_code=next(iter(replies)),
        )(_checked(function, path, permission, or_deleted))
        return function

    return declare


def _checked(
    function: Callable[..., Any], path: str, permission: Permission, or_deleted: bool
) -> Callable[..., Any]:
    """The function as the resolver sees it: with `session_id` for `session`, and no `body`."""
    signature, name = inspect.signature(function), function.__name__
    parameters, PERMISSIONS[name] = signature.parameters, permission
    if "body" in parameters:
        BODIES[name] = parameters["body"].annotation
    adapter = functools.cache(lambda: TypeAdapter(BODIES[name]))

    query = _query_names(path, parameters.values())

    @functools.wraps(function)
    def checked(**arguments: Any) -> Any:
        named = map(arguments.get, ("session_id", "turn_id"))
        with audit.refusals(current_caller(), name, *named):
            return authorized(arguments)

    def authorized(arguments: dict[str, Any]) -> Any:
        caller, event = current_caller(), app.current_event
        session_id = arguments.pop("session_id", None) if "session" in parameters else None
        turn_id = arguments.get("turn_id")
        authorize = functools.partial(
            caller.authorize, permission, session_id, turn_id, or_deleted=or_deleted
        )
        if session := authorize():
            arguments["session"] = session
        admission.require_known_query(event.path, event.query_string_parameters, query)
        if "body" in parameters:  # by admission's rules, which are stricter than the resolver's
            parsed = admission.json_of(app.context["body"], event.headers.get("content-type", ""))
            arguments["body"] = adapter().validate_python(parsed)
        try:
            response = function(**arguments)
        except Exception as error:
            if not (session and _was_rewritten(session, error)):
                raise
            session = arguments["session"] = authorize()
            response = function(**arguments)
        if "wait" in parameters:  # a share may have been taken back during the long poll
            caller.require(permission, session)
        return response

    shown = [
        each.replace(name="session_id", annotation=str) if each.name == "session" else each
        for each in parameters.values()
        if each.name != "body"
    ]
    checked.__dict__["__signature__"] = signature.replace(parameters=shown)
    return checked


def _query_names(path: str, parameters: Iterable[inspect.Parameter]) -> set[str]:
    names = set()
    for each in parameters:
        place = next(iter(getattr(each.annotation, "__metadata__", ())), None)
        in_path = each.name in ("session", "body") or f"<{each.name}>" in path
        if not (in_path or isinstance(place, Header)):
            names.add(getattr(place, "alias", None) or each.name)
    return names


def _was_rewritten(session: SessionHandle, error: Exception) -> bool:
    """A redaction replaces a session with a copy, and a request that had the old one fails."""
    missing = isinstance(error, problems.ProblemError) and error.status == HTTPStatus.NOT_FOUND
    if not (missing or isinstance(error, SessionNotFoundError | CorruptSessionError)):
        return False
    current = current_caller().sessions.find(session.session_id)
    return current is not None and current.records.generation != session.records.generation


def _described(status: int, body: Any, media_type: str = "application/json") -> OpenAPIResponse:
    content: dict[str, Any] = {}
    for form in body if isinstance(body, tuple) else [body]:
        if isinstance(form, str):
            content[form] = {"schema": {}}
        elif form is not None:
            content[media_type] = {"model": form}
    description = _DESCRIPTIONS.get(status) or HTTPStatus(status).phrase
    return {"description": description, "content": content}
