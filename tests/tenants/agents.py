"""Agents with each kind of memory, and a tool that uses a secret without showing it."""

import hashlib
from dataclasses import replace

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, current_call


def signature(value):
    return hashlib.sha256(value.encode()).hexdigest()


@tool("sign", "Sign with a secret.", {"key": str})
async def sign(arguments):
    value = current_call().context.secret(arguments["key"])
    return {"content": [{"type": "text", "text": signature(value)}]}


_OPTIONS = ClaudeAgentOptions(
    system_prompt="You keep notes.",
    model="sonnet",
    tools=["Read", "Write", "Bash"],
    mcp_servers={"vault": create_sdk_mcp_server("vault", tools=[sign])},
    allowed_tools=["mcp__vault__sign", "Bash"],
)


def remote(context):
    headers = {"Authorization": f"Bearer {context.secret('token')}"}
    server = {"type": "http", "url": context.metadata["url"], "headers": headers}
    return Agent(replace(_OPTIONS, mcp_servers={"docs": server}))


AGENTS = {
    "notes": Agent(_OPTIONS, memory="user"),
    "team": Agent(_OPTIONS, memory="tenant"),
    "plain": Agent(_OPTIONS),
    "remote": remote,
}
SETTINGS = {"agent_module": __name__, "agents": ",".join(AGENTS)}
