"""The options that make an agent safe to run on a shared, stateless host."""

import json
import os
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aws_lambda_powertools.utilities import parameters
from claude_agent_sdk import AgentDefinition, CanUseToolShadowedWarning, ClaudeAgentOptions

from lambdas.authoring import plugins
from lambdas.authoring.commands import in_the_sandbox, in_the_worker
from lambdas.authoring.permissions import NEVER_OFFERED, as_the_cli_spells, servers_of
from lambdas.runtime.settings import Host, Limits
from lambdas.turns.models import CLIENT_SERVER
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.cli import bedrock_profiles, cache_lifetime
from lambdas.worker.cli.executable import cli_path
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.outcome import OutageError, TurnError
from lambdas.worker.shell import prefix
from lambdas.worker.tools.in_process import client_server
from store_adapter import ConfigurationError, StoreUnavailableError, explained

_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    # The CLI would attach the file that a skill names with @, from anywhere and past the gate.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    # Nothing outlives an invocation, so nothing may be left to finish later.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",
    "CLAUDE_CODE_MAX_RETRIES": "5",
    # The CLI would refuse a prompt past 200,000 tokens, even for a model that takes a million.
    "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "1000000",
}
# These are about Claude Code itself, which an agent's users never see.
_SETTINGS = {"attribution": False, "skillOverrides": {"plugin-authoring": "off"}}
_FIXED_SETTINGS = {
    "useAutoModeDuringPlan": False,  # or a classifier would allow calls that nobody has
    "crossSessionInbound": "refuse",
    "cleanupPeriodDays": 36_500,
}
# The CLI ends a call after a minute, or after a silence. The invocation's deadline is the limit.
_TOOL_TIMEOUTS = (
    "MCP_TOOL_TIMEOUT",
    "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT",
    "CLAUDE_CODE_SDK_MCP_TOOL_IDLE_TIMEOUT",
)
_SUBAGENTS_OFF = ("statusline-setup", "claude-code-guide")
_IGNORED = (
    "Files in your working directory that match these .gitignore patterns are not saved. They can"
    " be gone after any wait and in any later turn, and the user cannot download them:\n{}"
)
# It names no real path, which would differ in each session and so end the cached prefix.
_MEMORY_GUIDE = (
    "You have a memory that lasts from one conversation to the next: the files in the directory"
    " `memory`, which is beside the directory `workspace` where you started. (If that is"
    " /a/b/workspace, your memory is in /a/b/memory.)"
    " You are shown MEMORY.md from there, if it exists. When you learn something that a later"
    " conversation will need, or are asked to remember or forget something, change those files"
    " with your file tools. Keep MEMORY.md short: brief facts, and a line for each other file."
    " Keep no secrets there."
)

# The CLI is pinned, and asking for its version would start it twice in every turn.
# The SDK reads this from its own environment, not from the options.
os.environ["CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK"] = "1"
warnings.filterwarnings("ignore", category=CanUseToolShadowedWarning)


def safe_options(agent: HostedAgent, scratch: Scratch, *, memory: bool) -> ClaudeAgentOptions:
    own, permissions = agent.agent.options, agent.permissions
    loaded = [
        plugins.confined(plugin, permissions, scratch.plugins / str(number), scratch.home)
        for number, plugin in enumerate(agent.plugins)
    ]
    readable = [
        Path(scratch.temporary, "**/tool-results"),
        scratch.config / "projects",
        scratch.plans,
    ]
    readable += [*{*agent.plugins, *loaded}]
    confined = [f"Edit(/{scratch.workspace}/**)", *(f"Read(/{path}/**)" for path in readable)]
    off = [f"Agent({name})" for name in _SUBAGENTS_OFF if name not in (own.agents or {})]
    off += [*NEVER_OFFERED, *(() if agent.has_sandbox else ["Bash"])]
    declared = partial(in_the_worker, directory=scratch.home, proof=prefix.proof(scratch))
    # Where the shell is free, a hook can run nothing from the workspace that the model could not.
    start = None if permissions.shell_is_free else scratch.home
    settings = {**_SETTINGS, **in_the_sandbox(declared(permissions.settings), start)}
    settings = cache_lifetime.settings(agent.agent, os.environ) | settings | _FIXED_SETTINGS
    if not permissions.shell_is_free:
        settings["disableSkillShellExecution"] = True
    defaults = {**_ENVIRONMENT, **_model_key(), **bedrock_profiles.environment(own)}
    defaults |= dict.fromkeys(_TOOL_TIMEOUTS, str(Limits.read().worker_timeout_seconds * 1000))
    servers = declared(servers_of(own))
    if agent.client_tools:
        servers = {**servers, CLIENT_SERVER: client_server(agent.client_tools)}
    if ignore := agent.agent.workspace.ignore:
        own = _with_note(own, _IGNORED.format("\n".join(ignore)))
    if memory:
        own = _with_memory_guide(own)
        settings |= {"autoMemoryEnabled": True, "autoMemoryDirectory": str(scratch.memory)}
        confined += [f"{tool}(/{scratch.memory}/**)" for tool in ("Read", "Edit")]
    host = {
        **scratch.places,
        **scratch.mark,
        **scratch.mark_of_the_cli,
        **prefix.environment(scratch),
    }
    host["CLAUDE_CODE_TMPDIR"] = str(scratch.temporary)
    host |= {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "0"} if memory else {}
    return replace(
        own,
        cwd=scratch.workspace,
        cli_path=cli_path(),
        env={**defaults, **own.env, **host},
        settings=json.dumps(settings),
        extra_args={name: it for name, it in own.extra_args.items() if name != "settings"},
        mcp_servers=servers,
        plugins=[{"type": "local", "path": str(path)} for path in loaded],
        agents=own.agents and {name: _subagent(it, declared) for name, it in own.agents.items()},
        allowed_tools=[*permissions.allowed_tools, *confined],
        disallowed_tools=[*as_the_cli_spells(own.disallowed_tools), *off],
        permission_mode="default",
        include_partial_messages=True,
        # The CLI would tell the model the amount. The worker enforces every cap itself.
        max_budget_usd=None,
        # A prompt is text: no @path attachments, no slash commands.
        verbatim_prompts=True,
        # Files in the workspace come from users and from the model. They configure nothing.
        setting_sources=[],
        strict_mcp_config=True,
    )


def _with_memory_guide(options: ClaudeAgentOptions) -> ClaudeAgentOptions:
    """Tell the model of its memory, with a system prompt that is the same in every session."""
    if not (isinstance(prompt := options.system_prompt, dict) and prompt["type"] == "preset"):
        return _with_note(options, _MEMORY_GUIDE)
    # The preset has a guide of its own. This moves the path in it to the first message.
    moved = prompt.get("exclude_dynamic_sections", True)
    return replace(options, system_prompt={**prompt, "exclude_dynamic_sections": moved})


def _with_note(options: ClaudeAgentOptions, note: str) -> ClaudeAgentOptions:
    prompt, arguments = options.system_prompt, options.extra_args
    if isinstance(prompt, dict) and prompt["type"] == "preset" and "append" in prompt:
        return replace(options, system_prompt={**prompt, "append": f"{prompt['append']}\n\n{note}"})
    text = "\n\n".join(filter(None, [arguments.get("append-system-prompt"), note]))
    return replace(options, extra_args={**arguments, "append-system-prompt": text})


def _subagent(subagent: AgentDefinition, declared: Callable[[Any], Any]) -> AgentDefinition:
    tools, disallowed = subagent.tools, subagent.disallowedTools
    return replace(
        subagent,
        mcpServers=declared(subagent.mcpServers),
        tools=tools and as_the_cli_spells(tools),
        disallowedTools=disallowed and as_the_cli_spells(disallowed),
    )


def _model_key() -> dict[str, str]:
    secret = Host.read().anthropic_secret
    if secret is None:
        return {}
    try:
        with explained(f"secretsmanager:GetSecretValue of {secret!r}"):
            try:
                key = parameters.get_secret(secret, max_age=300)
            except parameters.GetParameterError as error:  # it hides whether this is an outage
                raise error.__context__ or error from None
    except StoreUnavailableError as error:
        raise OutageError("secret_unavailable", str(error)) from error
    except ConfigurationError as error:
        message = f"The secret {secret!r} could not be read: {error}"
        raise TurnError("secret_unreadable", message) from error
    return {"ANTHROPIC_API_KEY": str(key).strip()}
