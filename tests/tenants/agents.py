"""Agents with each kind of memory, and a tool that uses a secret without showing it."""

import hashlib
from dataclasses import replace

from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, current_call


def signature(value):
    return hashlib.sha256(value.encode()).hexdigest()


@tool("fetch", "Fail as an HTTP library does, with the URL in the error.", {"key": str})
async def fetch(arguments):
    raise OSError(f"503 for /orders?key={current_call().context.secret(arguments['key'])}")


@tool("sign", "Sign with a secret.", {"key": str})
async def sign(arguments):
    value = current_call().context.secret(arguments["key"])
    return {"content": [{"type": "text", "text": signature(value)}]}


_OPTIONS = ClaudeAgentOptions(
    system_prompt="You keep notes.",
    model="sonnet",
    tools=["Read", "Write", "Bash"],
    mcp_servers={"vault": create_sdk_mcp_server("vault", tools=[sign, fetch])},
    allowed_tools=["mcp__vault", "Bash"],
)


def remote(context):
    headers = {"Authorization": f"Bearer {context.secret('token')}"}
    server = {"type": "http", "url": context.metadata["url"], "headers": headers}
    return Agent(replace(_OPTIONS, mcp_servers={"docs": server}))


def personal(context):
    prompt = f"You help {context.user}, whose plan is {context.metadata.get('plan')}."
    return Agent(replace(_OPTIONS, system_prompt=prompt), memory="user")


AGENTS = {
    "notes": Agent(_OPTIONS, memory="user"),
    "team": Agent(_OPTIONS, memory="tenant"),
    "plain": Agent(_OPTIONS),
    "remote": remote,
    "personal": personal,
}
SETTINGS = {"agent_module": __name__, "agents": ",".join(AGENTS)}
