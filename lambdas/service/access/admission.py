"""Checks that come before routing: who is calling, and whether the body is within its limits."""

import base64
import json
import math
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import unquote

from aws_lambda_powertools.utilities.auth.exceptions import AuthError
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent

from lambdas.runtime.settings import Access, split
from lambdas.service import audit
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Role, SessionRules
from lambdas.service.problems import NotAllowedError, ProblemError
from lambdas.service.schemas import MAX_BODY_BYTES, MAX_NAME_CHARACTERS, not_json
from lambdas.tenants.audit import TOKEN
from store_adapter import nests_deeper

MAX_DEPTH = 200
_TRACEPARENT = r"[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}"
_ENCODED = "UTF-8''"


def caller_of(event: APIGatewayProxyEvent, correlation_id: str) -> Caller:
    access = Access.read()
    # Under IAM auth, API Gateway has checked the signature of a trusted backend.
    claims = {} if access.auth == "iam" else _claims(access, event)
    role = _role(access, granted(claims))
    tenant, user = _name(claims.get(access.jwt_tenant_claim)), _name(claims.get("sub"))
    if tenant is None and role < Role.STAFF:
        detail = f"The token has no usable {access.jwt_tenant_claim!r} claim."
        raise ProblemError(401, "invalid_claims", detail)
    rules = SessionRules.PRIVATE if access.session_access == "user" else SessionRules.TENANT
    # W3C Trace Context says to ignore a malformed header.
    parent = re.fullmatch(_TRACEPARENT, event.headers.get("traceparent", ""))
    caller = Caller(
        tenant or "default",
        correlation_id,
        role,
        user,
        rules,
        traceparent=parent[0] if parent else None,
        principal=_signer(event) if access.auth == "iam" else _subject(claims),
    )
    with audit.refusals(caller, None):
        tenant, acting_as = _header(event, "tenant", role), _header(event, "user", role)
    if acting_as:
        caller = replace(caller, role=Role.USER, user=acting_as, rules=SessionRules.PRIVATE)
    return replace(caller, tenant=tenant) if tenant else caller


def _signer(event: APIGatewayProxyEvent) -> str | None:
    return _name((event.request_context.get("identity") or {}).get("userArn"))


def _subject(claims: dict[str, Any]) -> str | None:
    """A program's token may name only its client."""
    names = (_name(claims.get(it)) for it in ("sub", "client_id", "azp"))
    return next((TOKEN + it for it in names if it), None)


def _claims(access: Access, event: APIGatewayProxyEvent) -> dict[str, Any]:
    try:
        return _verifier(access)(_token(event))
    except AuthError as error:
        status = 503 if error.retryable else 401
        raise ProblemError(status, error.reason.value, f"{error}.") from None


def _role(access: Access, claims: set[str]) -> Role:
    if access.auth == "iam" or access.jwt_staff_claim in claims:
        return Role.STAFF
    return Role.OPERATOR if access.jwt_operator_claim in claims else Role.USER


def _header(event: APIGatewayProxyEvent, subject: str, role: Role) -> str | None:
    """The name in `X-Tenant-Id` or `X-User-Id`. One that HTTP cannot carry comes as in RFC 8187."""
    header, code = f"X-{subject.title()}-Id", f"invalid_{subject}"
    if (text := event.headers.get(header)) is None:
        return None
    if role < Role.STAFF:
        detail = f"{header} is refused here: the {subject} comes from the token."
        raise NotAllowedError(400, code, detail)
    if text.startswith(_ENCODED):
        try:
            text = unquote(text.removeprefix(_ENCODED), errors="surrogatepass")
        except UnicodeError:
            detail = f"{header} must have percent-encoded UTF-8 after {_ENCODED}."
            raise ProblemError(400, code, detail) from None
    if name := _name(text):
        return name
    raise ProblemError(400, code, f"{header} must have 1 to {MAX_NAME_CHARACTERS} characters.")


def granted(claims: dict[str, Any]) -> set[str]:
    """Each `claim:value` of a token. Either half may hold colons, as `cognito:groups` does."""

    def values(name: str, value: object) -> list[Any]:
        if name in ("scope", "scp") and isinstance(value, str):
            return list(value.split())
        return value if isinstance(value, list) else [value]

    return {
        f"{name}:{each if isinstance(each, str) else json.dumps(each)}"
        for name, value in claims.items()
        for each in values(name, value)
    }


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and 0 < len(value) <= MAX_NAME_CHARACTERS else None


def body_of(event: APIGatewayProxyEvent) -> bytes:
    text = event.body or ""
    body = base64.b64decode(text) if event.is_base64_encoded else text.encode()
    if len(body) > MAX_BODY_BYTES:
        detail = (
            f"The body is too large: {MAX_BODY_BYTES // 2**20} MiB at most. Send large files by"
            " way of POST /v1/uploads."
        )
        raise ProblemError(413, "body_too_large", detail)
    return body


def require_known_query(path: str, given: Iterable[str], known: Collection[str]) -> None:
    """One that was ignored would look like a filter that matched everything."""
    token = ["access_token"] if path.endswith("/stream") else []
    if unknown := {*given} - {*known, *token}:
        taken = ", ".join(sorted(known)) or "none"
        detail = f"{min(unknown)[:64]}: This route has no such query parameter. It takes: {taken}."
        raise ProblemError(422, "invalid_request", detail)


def json_of(body: bytes, content_type: str = "") -> dict[str, Any]:
    """An empty body counts as an empty object."""
    if not body:
        return {}
    if content_type.partition(";")[0].strip().lower() not in ("", "application/json"):
        raise ProblemError(415, "unsupported_media_type", "Send Content-Type: application/json.")
    too_deep = ProblemError(400, "body_too_deep", f"The JSON nests deeper than {MAX_DEPTH} levels.")
    try:
        value = json.loads(body, parse_constant=not_json, parse_float=_finite)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise ProblemError(400, "invalid_json", f"The body is not valid JSON: {error}") from None
    if nests_deeper(value, MAX_DEPTH):
        raise too_deep
    if not isinstance(value, dict):
        raise ProblemError(422, "invalid_request", "The body must be a JSON object.")
    return value


def _finite(text: str) -> float:
    """1e999 would be stored as Infinity, and spoil every reply that it is in."""
    if math.isinf(number := float(text)):
        raise ValueError(f"{text[:40]} is too large a number")
    return number


def _token(event: APIGatewayProxyEvent) -> str:
    scheme, _, token = event.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and token:
        return str(token.strip())
    # A browser's EventSource cannot set a header.
    if event.path.endswith("/stream") and "access_token" in event.query_string_parameters:
        return event.query_string_parameters["access_token"]
    raise ProblemError(401, "missing_token", "Send a token: Authorization: Bearer <token>.")


@cache
def _verifier(access: Access) -> Callable[[str], dict[str, Any]]:
    from aws_lambda_powertools.utilities.auth.jwt.verifier import JWTVerifier

    return JWTVerifier(
        issuer=str(access.jwt_issuer),
        audience=split(access.jwt_audience),
        algorithms=["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"],
    ).verify
