"""The hooks and the `can_use_tool` of the agent's definition, each wrapped in Baton's checks."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk.types import HookEvent

from lambdas.worker import sdk_internals
from lambdas.worker.tools.confinement import reason_for
from lambdas.worker.tools.hooks import Hook, Json, ToolHooks


def _refusal(tool: str, why: str | None) -> str:
    if why == "mode":
        return "In plan mode you may change only your plan. Call ExitPlanMode to have it approved."
    if tool == "Bash":
        return "No rule of this agent allows that command."
    return reason_for(tool) if why in (None, "workingDir") else f"This {tool} call is not allowed."


def with_hooks(
    own: ClaudeAgentOptions, baton: Callable[[], ToolHooks], timeout: float
) -> ClaudeAgentOptions:
    """Baton's hooks come first, and then the definition's. `baton` gives this invocation's."""

    def as_check(hook: Hook) -> Hook:
        async def check(event: Json, call_id: object, context: object) -> Any:
            answer = await baton().around_own_check(event, lambda it: hook(it, call_id, context))
            match answer:
                case {"hookSpecificOutput": {"permissionDecision": "allow"}}:
                    baton().allowed_by_own_hook.add(event["tool_use_id"])
            return answer

        return check

    def as_other(hook: Hook) -> Hook:
        return lambda event, call_id, context: baton().around_own_hook(
            call_id, lambda: hook(event, call_id, context)
        )

    async def can_use_tool(
        tool: str, input: Json, context: ToolPermissionContext
    ) -> PermissionResult:
        """The CLI asks this about a call that no rule allows."""
        if context.tool_use_id in baton().allowed_by_own_hook:
            return PermissionResultAllow()
        # It guards a developer's machine against `rm -rf *`, or a write to `.npmrc`. Here commands
        # have a sandbox, a rewind brings files back, and none of them configures anything.
        why = sdk_internals.why_the_cli_asks()
        if why == "safetyCheck" and baton().is_granted(context.tool_use_id, input):
            return PermissionResultAllow()
        if own.can_use_tool:
            return await own.can_use_tool(tool, input, context)
        return PermissionResultDeny(message=_refusal(tool, why))

    first: list[Hook] = [lambda event, _id, _context: baton().before(event)]
    last: list[Hook] = [lambda event, _id, _context: baton().after(event)]
    matchers: dict[HookEvent, list[HookMatcher]] = {
        "PreToolUse": [HookMatcher(hooks=first, timeout=timeout, on_failure="block")],
        "PostToolUse": [HookMatcher(hooks=last, timeout=timeout)],
        "PostToolUseFailure": [HookMatcher(hooks=last, timeout=timeout)],
    }
    for event, theirs in (own.hooks or {}).items():
        wrap = as_check if event == "PreToolUse" else as_other
        wrapped = [replace(each, hooks=list(map(wrap, each.hooks))) for each in theirs]
        matchers[event] = [*matchers.get(event, []), *wrapped]
    return replace(own, hooks=matchers, can_use_tool=can_use_tool)
