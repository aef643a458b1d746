"""The user's agent definition, and the options that make it safe on a shared, stateless host."""

import importlib
import os
import warnings
from dataclasses import dataclass, replace
from typing import Any

from aws_lambda_powertools.utilities import parameters
from claude_agent_sdk import (
    CanUseToolShadowedWarning,
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultDeny,
)
from claude_agent_sdk.types import HookEvent

from lambdas.runtime.settings import Host, split
from lambdas.turns.models import QUESTION_TOOL
from lambdas.worker.executable import cli_path
from lambdas.worker.scratch import Scratch

# Allowing one of these by name would allow it on every path.
_FILE_TOOLS = {"Read", "Write", "Edit", "NotebookEdit", "Glob", "Grep"}

_DEFAULTS = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS": "1",
    # Nothing outlives an invocation, so nothing may be left to finish later.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CRON": "1",
    "CLAUDE_CODE_MAX_RETRIES": "5",
    # The CLI would refuse a prompt past 200,000 tokens, even for a model that takes a million.
    "CLAUDE_CODE_BLOCKING_LIMIT_OVERRIDE": "1000000",
}

# The CLI is pinned, and asking for its version would start it twice in every turn.
os.environ["CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK"] = "1"
warnings.filterwarnings("ignore", category=CanUseToolShadowedWarning)


class MissingSecretError(Exception):
    pass


@dataclass(frozen=True)
class Agent:
    definition: ClaudeAgentOptions
    needs_approval: frozenset[str]
    allowed: tuple[str, ...]

    def options(
        self, scratch: Scratch, hooks: dict[HookEvent, list[HookMatcher]], budget_usd: float
    ) -> ClaudeAgentOptions:
        own = self.definition
        theirs = own.hooks or {}
        readable = [f"{scratch.temporary}/**/tool-results", *(p["path"] for p in own.plugins)]
        confined = [f"Edit(/{scratch.workspace}/**)", *(f"Read(/{path}/**)" for path in readable)]
        return replace(
            own,
            cwd=scratch.workspace,
            cli_path=cli_path(),
            env={**_DEFAULTS, **_model_key(), **own.env, **scratch.environment},
            allowed_tools=[*self.allowed, *confined],
            permission_mode="default",
            can_use_tool=own.can_use_tool or _refuse,
            hooks={event: hooks.get(event, []) + theirs.get(event, []) for event in hooks | theirs},
            max_budget_usd=min(budget_usd, own.max_budget_usd or budget_usd),
            include_partial_messages=True,
            # A prompt is text: no @path attachments, no slash commands.
            verbatim_prompts=True,
            # Files in the workspace come from users and from the model. They configure nothing.
            setting_sources=[],
            strict_mcp_config=True,
        )


def load_agent() -> Agent:
    host = Host.read()
    module = importlib.import_module(host.agent_module)
    waived = split(host.allowed_tools)
    gated = frozenset({*module.NEEDS_APPROVAL} - {*waived} | {QUESTION_TOOL})
    # A gated tool is never allowed outright, so if its hook fails, the call is refused.
    allowed = tuple(
        rule
        for rule in (*module.OPTIONS.allowed_tools, *waived)
        if rule.partition("(")[0] not in gated and rule not in _FILE_TOOLS
    )
    return Agent(module.OPTIONS, gated, allowed)


async def _refuse(tool: str, _input: dict[str, Any], _context: object) -> PermissionResultDeny:
    if tool in _FILE_TOOLS:
        return PermissionResultDeny(message="That path is outside the workspace, or protected.")
    return PermissionResultDeny(message=f"This agent is not allowed to use {tool}.")


def _model_key() -> dict[str, str]:
    secret = Host.read().anthropic_secret
    if secret is None:
        return {}
    try:
        return {"ANTHROPIC_API_KEY": str(parameters.get_secret(secret, max_age=300)).strip()}
    except parameters.GetParameterError as error:
        raise MissingSecretError(f"The secret {secret!r} could not be read: {error}") from error
