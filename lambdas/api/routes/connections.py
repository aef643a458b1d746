"""A user's own credentials for other services. Tokens go in, and only their state comes out."""

import time
from datetime import datetime
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import AfterValidator, Field

from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply, no_content, page_of_list, reply
from lambdas.runtime.settings import ConnectionSettings
from lambdas.runtime.stores import store_for
from lambdas.runtime.times import timestamp
from lambdas.service import audit
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_NAME_CHARACTERS, Page, Request
from lambdas.tenants.connections.encryption import Tokens
from lambdas.tenants.connections.replies import YEAR_2200
from lambdas.tenants.connections.store import Connection, Connections
from lambdas.turns.models import Model

MAX_TOKEN_CHARACTERS = 16_384

User = Annotated[
    str | None,
    Query(min_length=1, max_length=MAX_NAME_CHARACTERS, description="For operators only."),
]


def _token(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ValueError("Should be printable ASCII, with no line break")
    return text


def _epoch_seconds(given: str | float) -> int:
    if isinstance(given, str):
        try:
            moment = datetime.fromisoformat(given)
        except ValueError:
            moment = None
        if moment is None or moment.tzinfo is None:
            raise ValueError("Give a time with an offset, such as 2030-01-31T09:00:00Z")
        given = moment.timestamp()
    if not 0 <= given < YEAR_2200:
        raise ValueError("Give a time from 1970 to 2199. A number is in seconds, not milliseconds")
    return int(given)


Token = Annotated[str, Field(min_length=1, max_length=MAX_TOKEN_CHARACTERS), AfterValidator(_token)]


class NewConnection(Request):
    """`expires_at` is the access token's end: an ISO 8601 time, or epoch seconds."""

    access_token: Token = Field(repr=False)
    refresh_token: Token | None = Field(default=None, repr=False)
    expires_at: Annotated[str | float, AfterValidator(_epoch_seconds)] | None = None


class ConnectionView(Model):
    """`state` is `connected`, `not_connected`, `expired`, `revoked` or `interrupted`."""

    name: str
    state: str
    expires_at: str | None
    updated_at: str | None


@route("GET", "/connections", {200: Page[ConnectionView]}, Permission.ANYONE)
def list_connections(user: User = None, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the definition's connections, each with its state for one user."""
    stored = _connections().of_user(_whose(user))
    views = [_view(name, stored.get(name)) for name in ConnectionSettings.read().names]
    return reply(page_of_list(views, cursor, limit, lambda it: it.name))


@route("PUT", "/connections/<name>", {204: None}, Permission.ANYONE)
def put_connection(name: str, body: NewConnection, user: User = None) -> Reply:
    """Store a user's tokens, in place of any that the connection had."""
    whose, tokens = _whose(user), Tokens(body.access_token, body.refresh_token)
    _require_declared(name)
    expires_at = None if body.expires_at is None else int(body.expires_at)
    with audit.recorded(current_caller(), "connection", "set", target=name, people=[whose]):
        _connections().put(whose, name, tokens, expires_at)
    return no_content()


@route("DELETE", "/connections/<name>", {204: None}, Permission.ANYONE)
def delete_connection(name: str, user: User = None) -> Reply:
    """Delete a user's tokens. The provider is not told."""
    whose = _whose(user)
    # A connection that has left the definition can still be deleted.
    if name in _connections().of_user(whose):
        audit.record(current_caller(), "connection", "removed", target=name, people=[whose])
        _connections().delete(whose, name)
    else:
        _require_declared(name)
    return no_content()


def _connections() -> Connections:
    return Connections(store_for(current_caller().tenant, retry_seconds=5))


def _whose(named: str | None) -> str:
    caller = current_caller()
    if named not in (None, caller.user):
        caller.require(Permission.OPERATOR)
    if (user := named or caller.user) is None:
        raise ProblemError(422, "user_required", "A connection is a user's. Name one with ?user=.")
    return user


def _require_declared(name: str) -> None:
    if name not in (names := ConnectionSettings.read().names):
        known = f"It has: {', '.join(names)}." if names else "It has none."
        detail = f"The definition's CONNECTIONS has no {name[:64]!r}. {known}"
        raise ProblemError(404, "unknown_connection", detail)


def _view(name: str, found: Connection | None) -> ConnectionView:
    if found is None:
        return ConnectionView(name=name, state="not_connected", expires_at=None, updated_at=None)
    return ConnectionView(
        name=name,
        state=found.state(time.time()),
        expires_at=None if found.token_expires_at is None else timestamp(found.token_expires_at),
        updated_at=timestamp(found.updated_at),
    )
