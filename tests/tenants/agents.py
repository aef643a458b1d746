"""Agents with each kind of memory, and a tool that uses a secret without showing it."""

import hashlib

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, current_call


def signature(value):
    return hashlib.sha256(value.encode()).hexdigest()


@tool("sign", "Sign with a secret.", {"name": str})
async def sign(arguments):
    value = current_call().context.secret(arguments["name"])
    return {"content": [{"type": "text", "text": signature(value)}]}


_OPTIONS = ClaudeAgentOptions(
    system_prompt="You keep notes.",
    model="sonnet",
    tools=["Read", "Write", "Bash"],
    mcp_servers={"vault": create_sdk_mcp_server("vault", tools=[sign])},
    allowed_tools=["mcp__vault__sign", "Bash"],
)

AGENTS = {
    "notes": Agent(_OPTIONS, memory="user"),
    "team": Agent(_OPTIONS, memory="tenant"),
    "plain": Agent(_OPTIONS),
}
SETTINGS = {"agent_module": __name__, "agents": ",".join(AGENTS)}
