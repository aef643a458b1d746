"""Agents whose CLI can be kept. The factory makes its tool and its hook anew each time."""

import os
import signal
import sys
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions, HookMatcher, create_sdk_mcp_server, tool

from lambdas.authoring import Agent
from tests.kit.agents import ECHO, SCHEMA, text


@tool("die", "Log the call, and kill the worker the first time.", {"log": str})
async def die(input):
    log = Path(input["log"])
    is_first = not log.exists()
    with log.open("a") as file:
        file.write("ran\n")
    if is_first:
        os.kill(os.getpid(), signal.SIGKILL)
    return text("Survived.")


def made(context):
    wishes = context.metadata

    @tool("turn", wishes.get("description", "Say which turn this is."), {})
    async def turn(_input):
        return text(context.turn_id)

    async def note(event, _call_id, _context):
        said = {
            "hookEventName": event["hook_event_name"],
            "additionalContext": f"In {context.turn_id}",
        }
        return {"hookSpecificOutput": said}

    if "secret" in wishes:
        context.secret(wishes["secret"])
    servers = {"own": create_sdk_mcp_server("own", tools=[turn, die])}
    if "server" in wishes:
        servers["echo"] = {"command": sys.executable, "args": ["-I", str(ECHO)]}
    options = ClaudeAgentOptions(
        tools=["Read", "Write", "Bash"],
        mcp_servers=servers,
        allowed_tools=["Bash", *(f"mcp__{name}" for name in servers)],
        hooks={wishes.get("hook", "UserPromptSubmit"): [HookMatcher(hooks=[note])]},
        output_format={"type": "json_schema", "schema": SCHEMA} if "structured" in wishes else None,
        **wishes.get("options", {}),
    )
    return Agent(options, memory=wishes.get("memory"))


PLAIN = ClaudeAgentOptions(
    tools=["Write"], mcp_servers={"own": create_sdk_mcp_server("own", tools=[die])}
)
AGENTS = {"made": made, "plain": Agent(PLAIN, {"Write"})}
SETTINGS = {"agent_module": __name__, "agents": "made,plain", "allowed_tools": ""}
