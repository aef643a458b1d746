"""Authentication, error replies, headers and logging, as the api's handler has them, for ASGI.

A route finds `caller`, `body` and `deadline` in `request.state`.
"""

import base64
import json
import math
import re
import uuid

from anyio.to_thread import run_sync
from aws_lambda_powertools.event_handler.exceptions import NotFoundError
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEvent
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lambdas.runtime.telemetry import logger, metrics
from lambdas.service import problems
from lambdas.service.access import admission
from lambdas.service.http import CORS
from lambdas.stream.mcp import refusals

_BASE_PATH = re.compile(r"^.*?(?=/v1/)")  # a custom domain's base path


class RequestMiddleware:
    def __init__(self, routes: ASGIApp) -> None:
        self._routes = routes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._routes(scope, receive, send)
        elif scope["path"] == "/health":  # the adapter waits for this before the first request
            await JSONResponse({"status": "ok"})(scope, receive, send)
        else:
            path = _BASE_PATH.sub("", scope["path"])
            await self._serve(Request({**scope, "path": path}, receive), send)

    async def _serve(self, request: Request, send: Send) -> None:
        # Lambda gives an environment one request at a time, so the logger's state is this one's.
        gateway = json.loads(request.headers.get("x-amzn-request-context", "{}"))
        invocation = json.loads(request.headers.get("x-amzn-lambda-context", "{}"))
        responder = _Responder(request, gateway.get("requestId") or str(uuid.uuid4()), send)
        logger.clear_state()
        logger.set_correlation_id(responder.correlation_id)
        try:
            event = await _as_event(request, gateway)
            request.state.caller = await run_sync(
                admission.caller_of, event, responder.correlation_id
            )
            request.state.body = admission.body_of(event)
            request.state.deadline = invocation.get("deadline", math.inf) / 1000
            await self._routes(request.scope, request.receive, responder.send)
        except Exception as error:
            if responder.started:
                raise
            problem = problems.explain(error).response()
            headers = {name: str(value) for name, value in problem.headers.items()}
            refusal = Response(problem.body, problem.status_code, headers)
            refusal = refusals.readable(request.scope["path"], refusal)
            await refusal(request.scope, request.receive, responder.send)


async def no_such_route(_scope: Scope, _receive: Receive, _send: Send) -> None:
    raise NotFoundError


class _Responder:
    def __init__(self, request: Request, correlation_id: str, send: Send) -> None:
        self.correlation_id = correlation_id
        self.started = False
        self._request = request
        self._send = send

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.started = True
            MutableHeaders(scope=message).update(self._headers())
            method, status = self._request.method, message["status"]
            logger.info("Request", function="stream", method=method, status=status)
        # Lambda freezes the process as the reply ends, so nothing may be left for afterwards.
        if not message.get("more_body"):
            metrics.flush_metrics()
        await self._send(message)

    def _headers(self) -> dict[str, str]:
        return {
            **(CORS.to_dict(self._request.headers.get("origin")) if CORS else {}),
            "X-Correlation-Id": self.correlation_id,
            "X-Content-Type-Options": "nosniff",
            "Cache-Control": "no-store",
        }


async def _as_event(request: Request, gateway: object) -> APIGatewayProxyEvent:
    """The request as the api would get it, so that both find the same tenant in it."""
    # The adapter writes the event's headers as UTF-8, which Starlette would read as Latin-1.
    headers = {name.decode(): value.decode(errors="replace") for name, value in request.headers.raw}
    return APIGatewayProxyEvent(
        {
            "path": request.scope["path"],
            "headers": headers,
            "requestContext": gateway,
            "queryStringParameters": dict(request.query_params),
            "body": base64.b64encode(await request.body()).decode(),
            "isBase64Encoded": True,
        }
    )
