"""The hooks and the `can_use_tool` of the agent's definition, each wrapped in Baton's checks."""

from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)

from lambdas.worker.tools.confinement import reason_for
from lambdas.worker.tools.hooks import Hook, Json, ToolHooks


def with_hooks(own: ClaudeAgentOptions, baton: ToolHooks, timeout: float) -> ClaudeAgentOptions:
    """Baton's hooks come first, and then the definition's."""
    allowed: set[object] = set()

    def as_check(hook: Hook) -> Hook:
        async def check(event: Json, call_id: object, context: object) -> Any:
            answer = await baton.around_own_check(event, lambda it: hook(it, call_id, context))
            match answer:
                case {"hookSpecificOutput": {"permissionDecision": "allow"}}:
                    allowed.add(event["tool_use_id"])
            return answer

        return check

    def as_other(hook: Hook) -> Hook:
        return lambda event, call_id, context: baton.around_own_hook(
            call_id, lambda: hook(event, call_id, context)
        )

    async def can_use_tool(
        tool: str, input: Json, context: ToolPermissionContext
    ) -> PermissionResult:
        """The CLI asks this about a call that no rule allows."""
        if context.tool_use_id in allowed:
            return PermissionResultAllow()
        if own.can_use_tool:
            return await own.can_use_tool(tool, input, context)
        return PermissionResultDeny(message=reason_for(tool))

    matchers = baton.matchers(timeout)
    for event, theirs in (own.hooks or {}).items():
        wrap = as_check if event == "PreToolUse" else as_other
        wrapped = [replace(each, hooks=list(map(wrap, each.hooks))) for each in theirs]
        matchers[event] = [*matchers.get(event, []), *wrapped]
    return replace(own, hooks=matchers, can_use_tool=can_use_tool)
