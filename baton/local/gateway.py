"""The fronts of the local functions: API Gateway's proxy, and Lambda's Invoke."""

import base64
import json
import uuid
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs, urlsplit

from baton.local.functions import Function, FunctionError
from baton.local.serving import Request, Response

_LAMBDA_REPLY_BYTES = 6 * 2**20


def api_gateway(
    api: Function, origins: list[str], after_write: Callable[[], None]
) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        if refusal := _foreign(request, origins):
            return _problem(403, "forbidden", refusal)
        if request.target == "/health":
            return Response(200, b'{"status": "ok"}')
        try:
            reply = api.invoke(_proxy_event(request))
        except FunctionError as error:
            return _problem(502, "function_failed", str(error))
        if len(json.dumps(reply)) > _LAMBDA_REPLY_BYTES:
            return _problem(502, "function_failed", "The reply is larger than Lambda allows.")
        if request.method != "GET":
            after_write()
        text = reply["body"] or ""
        body = base64.b64decode(text) if reply["isBase64Encoded"] else text.encode()
        headers = {name: ", ".join(values) for name, values in reply["multiValueHeaders"].items()}
        return Response(reply["statusCode"], body, headers)

    return respond


def lambda_invoke(function: Function) -> Callable[[Request], Response]:
    def respond(request: Request) -> Response:
        try:
            result = function.invoke(json.loads(request.body), request.headers["X-Amz-Tenant-Id"])
        except FunctionError as error:
            headers = {"X-Amz-Function-Error": "Unhandled"}
            return Response(200, json.dumps(error.payload).encode(), headers)
        return Response(200, json.dumps(result).encode())

    return respond


def _foreign(request: Request, origins: list[str]) -> str | None:
    """Nothing here checks a signature, so web pages must not be able to drive the agent."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return "The local stack answers only to 127.0.0.1 and localhost."
    if origin and origin != f"http://{host}" and not {origin, "*"} & set(origins):
        return "That origin is not allowed. Start the stack with --set cors_origins=<origin>."
    return None


def _proxy_event(request: Request) -> dict[str, Any]:
    target = urlsplit(request.target)
    query = parse_qs(target.query, keep_blank_values=True)
    return {
        "httpMethod": request.method,
        "path": target.path,
        "headers": dict(request.headers),
        "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        "multiValueQueryStringParameters": query or None,
        "body": base64.b64encode(request.body).decode() or None,
        "isBase64Encoded": True,
        "requestContext": {"requestId": str(uuid.uuid4()), "stage": "local", "path": target.path},
    }


def _problem(status: int, code: str, detail: str) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return Response(status, json.dumps(body).encode(), {"Content-Type": "application/problem+json"})
