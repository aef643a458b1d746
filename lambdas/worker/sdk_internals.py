"""Every use of the SDK's private parts. Check these first when its version changes."""

import asyncio
import sys
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

import claude_agent_sdk
from claude_agent_sdk import ClaudeSDKClient
from claude_agent_sdk._internal import query as _query
from claude_agent_sdk._internal.sdk_mcp_bridge import SdkMcpBridge

from lambdas.tenants.prices import billed


async def spent_usd(client: ClaudeSDKClient) -> float:
    """The CLI's own total, which includes what leaves no reply in the transcript."""
    control: Any = client._query
    usage = await control._send_control_request({"subtype": "get_usage", "skip_behaviors": True})
    return billed(usage["session"]["total_cost_usd"], usage["session"]["model_usage"])


def pid_of(client: Any) -> int:
    return int(client._transport._process.pid)


def readers_of(client: Any) -> set[asyncio.Task[Any]]:
    """The tasks that a client needs while its CLI is idle."""
    return {it._task for it in (client._query._read_task, client._transport._stderr_task) if it}


async def close_servers(client: Any) -> None:
    """End the sessions of the in-process servers. The CLI is not told."""
    for bridge in client._query._sdk_mcp_bridges.values():
        await bridge.aclose()


async def reopen_servers(client: Any, servers: Mapping[str, Any]) -> bool:
    """Put these in their place. False if one describes itself otherwise than the CLI was told."""
    query = client._query
    query._sdk_mcp_bridges = {name: SdkMcpBridge(name, it) for name, it in servers.items()}
    for server, message, reply in vars(query).get("handshake", ()):
        if await _ask_server(query, server, message) != reply:
            return False
    return True


def has_listed_tools(client: Any) -> bool:
    """Whether the CLI has asked each in-process server."""
    query = client._query
    asked = {
        it
        for it, message, _ in vars(query).get("handshake", ())
        if message["method"] == "tools/list"
    }
    return asked.issuperset(query._sdk_mcp_bridges)


# The worker kills a CLI on purpose, and itself reports one that dies in a turn.
_query.logger.addFilter(lambda record: "exit code -9" not in record.getMessage())

_ask_server = _query.Query._handle_sdk_mcp_request


def _keep_the_handshake(query_class: Any) -> None:
    async def kept(query: Any, server: str, message: dict[str, Any]) -> Any:
        reply = await _ask_server(query, server, message)
        if str(message.get("method")).endswith(("initialize", "initialized", "discover", "/list")):
            vars(query).setdefault("handshake", []).append((server, message, reply))
        return reply

    query_class._handle_sdk_mcp_request = kept


_keep_the_handshake(_query.Query)


def on_tool_error(observe: Callable[[BaseException], None]) -> None:
    """The SDK turns a tool's exception into a result for the model, and shows it to nobody else."""
    error_result = claude_agent_sdk._tool_error_result

    def observed(message: str) -> Any:
        if error := sys.exception():
            observe(error)
        return error_result(message)

    claude_agent_sdk._tool_error_result = observed


_question: ContextVar[Any] = ContextVar("question")


def why_the_cli_asks() -> str | None:
    """Inside `can_use_tool`: such as "rule", "hook", "mode" or "safetyCheck"."""
    question = _question.get({})
    return "hook" if question.get("hook_asked") else question.get("decision_reason_type")


def _keep_the_question(query: Any) -> None:
    answer = query.answer_permission_request

    def kept(callback: object, question: object) -> Any:
        _question.set(question)
        return answer(callback, question)

    query.answer_permission_request = kept


_keep_the_question(_query)
