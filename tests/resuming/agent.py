"""An agent with every built-in tool. Its worker leaves each call to a new invocation."""

import os

from claude_agent_sdk import AgentDefinition, ClaudeAgentOptions

from lambdas.authoring import Agent
from lambdas.worker.cli import kept
from lambdas.worker.limits.deadline import Deadline

if "HANDS_OVER" in os.environ:
    Deadline.too_late = lambda _self, tool, *_: tool != "Skill"
if "ALWAYS_RESUMES" in os.environ:
    kept.IDLE_SECONDS = 0


def with_every_tool(wishes):
    options = {
        "model": "claude-sonnet-5-6",
        "allowed_tools": ["Bash"],
        "agents": {"noter": AgentDefinition("Takes notes.", "Take notes.")},
        **wishes.get("options", {}),
    }
    # This counts from the last message that a user sent, and a new invocation sends one.
    env = {"CLAUDE_CODE_SILENT_TURN_REMINDER_TURNS": "1000", **wishes.get("env", {})}
    return Agent(ClaudeAgentOptions(**options, env=env), wishes.get("gates", ()))


AGENTS = {"whole": lambda context: with_every_tool(context.metadata)}
SETTINGS = {"agent_module": __name__, "agents": "whole", "allowed_tools": ""}
