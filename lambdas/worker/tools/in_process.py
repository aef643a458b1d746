"""In-process tools: which call each one serves, what it raised, and those that the caller runs."""

import asyncio
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

import jsonschema
from claude_agent_sdk import ClaudeAgentOptions, McpSdkServerConfig
from mcp import Client
from mcp.server import Server
from mcp.types import CallToolResult, ContentBlock, ListToolsResult

from lambdas.authoring.context import WAIT_RESULT, serving
from lambdas.authoring.names import full_name
from lambdas.runtime.telemetry import logger
from lambdas.turns.models import CLIENT_SERVER, ClientTool, Pending
from lambdas.turns.transcript.entries import blocks
from lambdas.worker import sdk_internals
from lambdas.worker.transcript.calls import ServedCall
from lambdas.worker.transcript.results import CallResult

# The most that the CLI keeps in the conversation, rather than in a file that an agent may not read.
_INLINE = {"anthropic/maxResultSizeChars": 500_000}
_CALL_ID = "claudecode/toolUseId"


def client_server(tools: list[ClientTool]) -> McpSdkServerConfig:
    """It only lists the tools. The gate defers each call, and later gives the client's result."""

    async def list_tools(_context: object, _parameters: object) -> ListToolsResult:
        listed = [
            {
                "name": each.name,
                "description": each.description,
                "inputSchema": {"type": "object", **each.input_schema},
                "_meta": _INLINE,
            }
            for each in tools
        ]
        return ListToolsResult.model_validate({"tools": listed})

    server: Any = Server(CLIENT_SERVER, on_list_tools=list_tools)
    return McpSdkServerConfig(type="sdk", name=CLIENT_SERVER, instance=server)


_SERVED: ContextVar[ServedCall | None] = ContextVar("baton_served", default=None)


@contextmanager
def with_current_call(
    options: ClaudeAgentOptions, calls: Mapping[str, ServedCall], redacted: Callable[[Any], Any]
) -> Iterator[None]:
    """Give each in-process tool its `current_call()`. The servers outlive the invocation."""

    async def serve_call(ctx: Any, call_next: Any) -> Any:
        served = calls.get((ctx.params or {}).get("_meta", {}).get(_CALL_ID))
        if served is None:
            return await call_next(ctx)
        if served.result:
            return _mcp_result(served.result)
        served.arguments = deepcopy(ctx.params.get("arguments") or {})
        _SERVED.set(served)
        with serving(served.call):
            # In a task of its own, a cancel reaches even a tool that is waiting for a thread.
            result = await asyncio.ensure_future(call_next(ctx))
        if served.call.waits and result.get("content") == [{"type": "text", "text": WAIT_RESULT}]:
            served.wait = served.call.waits[-1]
        return redacted(result)

    with ExitStack() as stack:
        for server in set(servers_in(options).values()):
            server.middleware.append(serve_call)
            stack.callback(server.middleware.remove, serve_call)
        yield


async def call_tool(
    options: ClaudeAgentOptions, job: Pending, served: ServedCall, redacted: Callable[[Any], Any]
) -> CallResult | None:
    """Call a job's tool as the CLI would. None if the agent no longer has it."""
    name = job.tool_name
    with with_current_call(options, {served.call.id: served}, redacted):
        for label, server in servers_in(options).items():
            if not name.startswith(full_name(label)):
                continue
            async with Client(server, mode="legacy", validate_tool_results=False) as client:
                for tool in (await client.list_tools()).tools:
                    if full_name(label, tool.name) == name:
                        meta: Any = {_CALL_ID: served.call.id}
                        result = await client.call_tool(tool.name, job.input, meta=meta)
                        return CallResult(list(map(_for_model, result.content)), result.is_error)
    return None


def type_and_place(error: BaseException) -> str:
    """An exception's type and place. Its text may hold a user's words or a secret."""
    frames = traceback.extract_tb(error.__traceback__)
    # The innermost frame is often a library's, and the team wants its own.
    own = [each for each in frames if not _is_plumbing(each.filename)] or frames
    return f"{type(error).__name__} at {own[-1].filename}:{own[-1].lineno} in {own[-1].name}"


def _is_plumbing(filename: str) -> bool:
    libraries = ("site-packages", "/lambdas/worker/", "/lambdas/authoring/", "<")
    return filename.startswith(sys.base_prefix + "/lib") or any(it in filename for it in libraries)


def servers_in(options: ClaudeAgentOptions) -> dict[str, Server[Any]]:
    configs = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
    instances = {label: dict(config).get("instance") for label, config in configs.items()}
    return {label: it for label, it in instances.items() if isinstance(it, Server)}


def _for_model(block: ContentBlock) -> dict[str, Any]:
    if block.type == "image":
        source = {"type": "base64", "media_type": block.mime_type, "data": block.data}
        return {"type": "image", "source": source}
    return {"type": "text", "text": block.text if block.type == "text" else block.model_dump_json()}


def _mcp_result(result: CallResult) -> CallToolResult:
    content = map(_for_mcp, blocks({"message": {"content": result.content}}))
    return CallToolResult.model_validate({"content": [*content], "isError": result.is_error})


def _for_mcp(block: dict[str, Any]) -> dict[str, Any]:
    if block["type"] == "image":
        source = block["source"]
        return {"type": "image", "data": source["data"], "mimeType": source["media_type"]}
    return {"type": "text", "text": block.get("text", f"[{block['type']}]")}


def _note_error(error: BaseException) -> None:
    if not isinstance(error, jsonschema.ValidationError):
        logger.error("A tool raised", error=type_and_place(error))
        if served := _SERVED.get():
            served.error = error


sdk_internals.on_tool_error(_note_error)
