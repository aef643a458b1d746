"""`POST /v1/mcp/{agent}`: one request, answered by a server that lasts only as long."""

import json
import math
import time
from typing import Any

from anyio import from_thread
from anyio.to_thread import run_sync
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from lambdas.service import problems
from lambdas.service.http import origin_of
from lambdas.service.problems import ProblemError
from lambdas.stream.mcp import files
from lambdas.stream.mcp.tools import Tools
from store_adapter import __version__

PROGRESS_SECONDS = 3

Context = ServerRequestContext[Any]


def serve(request: Request) -> Response:
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise ProblemError(415, "unsupported_media_type", "Send Content-Type: application/json.")
    # Only the gateway's own record of the path has the stage, or a custom domain's base path.
    path = json.loads(request.headers.get("x-amzn-request-context", "{}")).get("path") or ""
    tools = Tools(
        caller=request.state.caller,
        agent=request.path_params["agent"],
        api=f"{origin_of(request.headers)}{path.rpartition('/v1/mcp/')[0]}/v1",
        headers=request.headers,
        deadline=request.state.deadline,
    )
    return _Exchange(_server(tools), request.state.body)


def _server(tools: Tools) -> Server[Any]:
    async def list_tools(_context: Context, _page: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools.described())

    async def call_tool(
        context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        return await run_sync(tools.call, call, _Progress(context))

    async def list_resources(_context: Context, _page: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[])  # a file is found by its link

    async def read_resource(
        _context: Context, wanted: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        try:
            return await run_sync(files.read, tools.caller, tools.agent, wanted.uri)
        except Exception as error:
            problem = problems.explain(error)
            code = types.INVALID_PARAMS if problem.status < 500 else types.INTERNAL_ERROR
            raise MCPError(code, f"{problem.code}: {problem}") from None

    return Server(
        tools.agent,
        version=__version__,
        get_tool_input_schema=lambda _name: None,  # no argument is repeated in a header
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )


class _Progress:
    """Reports each change of activity, and repeats it every few seconds. For a worker thread."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._count, self._activity, self._at = 0, "", -math.inf

    def __call__(self, activity: str) -> None:
        from_thread.check_cancelled()  # the client has left. The turn goes on.
        if activity != self._activity or time.monotonic() >= self._at + PROGRESS_SECONDS:
            self._count, self._activity, self._at = self._count + 1, activity, time.monotonic()
            from_thread.run(self._context.session.report_progress, self._count, None, activity)


class _Exchange(Response):
    """Lets the SDK read the body, which the middleware has taken already, and reply."""

    def __init__(self, server: Server[Any], body: bytes) -> None:
        super().__init__()
        self._server = server
        self._unread: list[Message] = [{"type": "http.request", "body": body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        # No check of Host or Origin: a page cannot borrow a signature or a token as it can a
        # cookie. The local stack has neither, and its gateway checks both for every route.
        manager = StreamableHTTPSessionManager(self._server, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, again, send)
