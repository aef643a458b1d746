"""The two ways to call a local function: API Gateway's proxy, and Lambda's Invoke."""

import base64
import json
import re
import ssl
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs

import anyio
import httpx
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from baton.local import serving
from baton.local.processes.functions import Function, FunctionError
from baton.local.serving import MALFORMED, body_of, in_thread, target_of

SIGNER = "arn:aws:iam::000000000000:user/local"
"""Whom every request is taken to be signed by."""
_PAYLOAD_BYTES = 6 * 2**20
_HEAD_BYTES = 2**16
_STREAMED = {
    "GET": re.compile(r"/v1/sessions/[^/]+/turns/[^/]+/stream|/v1/mcp/[^/]+"),
    "POST": re.compile(r"/v1/(agui|mcp)/[^/]+|/v1/sessions/[^/]+/warm"),
}
# The function speaks plain HTTP, and loading certificates would delay every request.
_NO_CERTIFICATES = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_OF_ONE_HOP = {"connection", "content-length", "date", "expect", "server", "transfer-encoding"}


@dataclass(frozen=True, kw_only=True)
class Gateway:
    """An ASGI app. It routes on the path as it was sent, as API Gateway does."""

    api: Function
    stream: Function | None
    console: ASGIApp
    origins: Sequence[str]
    max_body_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (await self._answer(Request(scope, receive)))(scope, receive, send)

    async def _answer(self, request: Request) -> ASGIApp:
        path = request.scope["raw_path"].decode("latin-1")
        if refusal := _refusal(request, self.origins):
            return refusal
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if path == "/" or path.startswith("/console/"):
            return self.console
        body = await body_of(request, self.max_body_bytes)
        event = _proxy_event(request, path, body)
        streamed = _STREAMED.get(request.method)
        if self.stream and streamed and streamed.fullmatch(path):
            return _Streaming(self.stream, event, body)
        try:
            reply = await in_thread(lambda: self.api.invoke(event))
        except FunctionError as error:
            return _problem(502, "function_failed", str(error))
        return _buffered(reply)


@dataclass(frozen=True)
class _Streaming:
    """One streamed invocation, passed to the function's web server as Lambda Web Adapter does."""

    function: Function
    event: dict[str, Any]
    body: bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            environment, invocation = await in_thread(lambda: self.function.take(self.event))
        except FunctionError as error:
            return await _problem(502, "function_failed", str(error))(scope, receive, send)
        try:
            with anyio.move_on_after(invocation.timeout) as timeout:
                await self._relay(environment.url, invocation.timeout, scope, receive, send)
            environment.reusable &= not timeout.cancelled_caught
        finally:
            self.function.give_back(environment)

    async def _relay(
        self, url: str, seconds: float, scope: Scope, receive: Receive, send: Send
    ) -> None:
        context = self.event["requestContext"]
        deadline = time.time() + self.function.clock_offset + seconds
        own = {"request_id": context["requestId"], "deadline": int(deadline * 1000)}
        headers = {
            **self.event["headers"],
            "x-amzn-request-context": json.dumps(context),
            "x-amzn-lambda-context": json.dumps(own),
            "x-local-clock-offset": str(self.function.clock_offset),
        }
        sent = {name: value.encode() for name, value in headers.items() if name not in _OF_ONE_HOP}
        target = {"target": target_of(scope).encode("latin-1")}
        request = httpx.Request(
            scope["method"], url, headers=sent, content=self.body, extensions=target
        )
        async with httpx.AsyncHTTPTransport(verify=_NO_CERTIFICATES) as transport:
            try:
                reply = await transport.handle_async_request(request)
            except httpx.TransportError:
                failure = _problem(502, "function_failed", "Runtime.ExitError: The process exited")
                return await failure(scope, receive, send)
            kept = {name: value for name, value in reply.headers.items() if name not in _OF_ONE_HOP}
            try:
                relayed = StreamingResponse(reply.aiter_raw(), reply.status_code, kept)
                await relayed(scope, receive, send)
            except httpx.TransportError:
                raise ConnectionAbortedError from None


def lambda_invoke(
    functions: Mapping[str, Function],
) -> Callable[[serving.Request], serving.Response]:
    def respond(request: serving.Request) -> serving.Response:
        if not (function := functions.get(request.target.split("/")[-2])):
            return serving.Response(404, b"{}", {"X-Amzn-ErrorType": "ResourceNotFoundException"})
        if len(request.body) > _PAYLOAD_BYTES:
            return serving.Response(413, b"{}", {"X-Amzn-ErrorType": "RequestTooLargeException"})
        try:
            result = function.invoke(json.loads(request.body), request.headers["X-Amz-Tenant-Id"])
        except FunctionError as error:
            headers = {"X-Amz-Function-Error": "Unhandled"}
            return serving.Response(200, json.dumps(error.payload).encode(), headers)
        return serving.Response(200, json.dumps(result).encode())

    return respond


def _refusal(request: Request, origins: Sequence[str]) -> Response | None:
    """Nothing here checks a signature, so web pages must not be able to drive the agent."""
    host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return _problem(
            403, "forbidden", "The local stack answers only to 127.0.0.1 and localhost."
        )
    if origin and origin != f"http://{host}" and not {origin, "*"} & set(origins):
        detail = "That origin is not allowed. Start the stack with --set cors_origins=<origin>."
        return _problem(403, "forbidden", detail)
    if len(target_of(request.scope)) + sum(map(len, request.headers.values())) > _HEAD_BYTES:
        return _problem(400, "bad_request", MALFORMED)
    return None


def _proxy_event(request: Request, path: str, body: bytes) -> dict[str, Any]:
    query = parse_qs(request.scope["query_string"].decode("latin-1"), keep_blank_values=True)
    return {
        "httpMethod": request.method,
        "path": path,
        "headers": dict(request.headers.items()) | {"x-forwarded-proto": "http"},
        "queryStringParameters": {name: values[-1] for name, values in query.items()} or None,
        "multiValueQueryStringParameters": query or None,
        "body": base64.b64encode(body).decode() or None,
        "isBase64Encoded": True,
        "requestContext": {
            "requestId": str(uuid.uuid4()),
            "stage": "local",
            "path": path,
            "identity": {"userArn": SIGNER},
        },
    }


def _buffered(reply: dict[str, Any]) -> Response:
    if len(json.dumps(reply)) > _PAYLOAD_BYTES:
        return _problem(502, "function_failed", "The reply is larger than Lambda allows.")
    text = reply["body"] or ""
    body = base64.b64decode(text) if reply["isBase64Encoded"] else text.encode()
    headers = {name: ", ".join(values) for name, values in reply["multiValueHeaders"].items()}
    return Response(body, reply["statusCode"], headers)


def _problem(status: int, code: str, detail: str) -> Response:
    body = {"title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return JSONResponse(body, status, media_type="application/problem+json")
