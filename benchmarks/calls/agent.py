"""The agents that both sides run."""

import sys
from dataclasses import replace
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent
from tests.kit.isolation import ROOT


@tool("add", "Add two numbers.", {"a": int, "b": int})
async def add(input: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": str(input["a"] + input["b"])}]}


OPTIONS = ClaudeAgentOptions(
    tools=["Read", "Glob", "Write", "Bash"],
    allowed_tools=["Bash", "mcp__own__add"],
    mcp_servers={"own": create_sdk_mcp_server("own", tools=[add])},
)
_SERVER: Any = {"command": sys.executable, "args": [str(ROOT / "benchmarks/calls/server.py")]}
WITH_A_SERVER = replace(OPTIONS, mcp_servers={"python": _SERVER}, allowed_tools=[])
AGENTS = {"default": Agent(OPTIONS), "with-a-server": Agent(WITH_A_SERVER)}
