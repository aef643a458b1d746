"""Secrets go in, and only their names come out."""

import re
from contextlib import AbstractContextManager
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import AfterValidator, Field

from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply, no_content, page, reply
from lambdas.service import audit
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Page, Request
from lambdas.tenants.secrets import MAX_VALUE_BYTES, NAME, Secrets
from lambdas.turns.models import Model

Shared = Annotated[bool, Query(description="The deployment's, not the tenant's. IAM auth only.")]


def _storable(value: str) -> str:
    if len(value.encode()) > MAX_VALUE_BYTES:
        raise ValueError(f"Should be {MAX_VALUE_BYTES:,} bytes at most")
    if re.search(r"\{\{.*\}\}", value, re.DOTALL):
        raise ValueError("Parameter Store takes no value with {{ and }} in it. Encode it first")
    return value


class NewSecret(Request):
    value: Annotated[str, Field(min_length=1, repr=False), AfterValidator(_storable)]


class Secret(Model):
    """A value is never read back."""

    name: str


@route("GET", "/secrets", {200: Page[Secret]}, Permission.OPERATOR)
def list_secrets(shared: Shared = False, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the names of the tenant's secrets."""
    names = (it for it in _secrets(shared).names() if it > (cursor or ""))
    return reply(page(((name, Secret(name=name)) for name in names), limit))


@route("PUT", "/secrets/<name>", {204: None}, Permission.OPERATOR)
def put_secret(name: str, body: NewSecret, shared: Shared = False) -> Reply:
    """Store a secret, which `context.secret` gives from each turn's next invocation on."""
    secrets = _secrets(shared)
    with _recorded("set", _checked(name), shared):
        secrets.put(name, body.value)
    return no_content()


@route("DELETE", "/secrets/<name>", {204: None}, Permission.OPERATOR)
def delete_secret(name: str, shared: Shared = False) -> Reply:
    """Delete a secret."""
    secrets = _secrets(shared)
    with _recorded("removed", _checked(name), shared):
        if not secrets.delete(name):
            raise ProblemError(404, "secret_not_found", f"There is no secret {name!r}.")
    return no_content()


def _secrets(shared: bool) -> Secrets:
    caller = current_caller()
    if shared:
        caller.require(Permission.STAFF)
    return Secrets(None if shared else caller.tenant)


def _recorded(outcome: str, name: str, shared: bool) -> AbstractContextManager[None]:
    target = f"shared/{name}" if shared else name
    return audit.recorded(current_caller(), "secret", outcome, target=target)


def _checked(name: str) -> str:
    if not re.fullmatch(NAME, name):
        detail = (
            "name: Should be 1 to 128 letters, digits, underscores, dots and hyphens, and start"
            " with no dot or hyphen."
        )
        raise ProblemError(422, "invalid_request", detail)
    return name
