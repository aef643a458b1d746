"""The hooks and the `can_use_tool` of the agent's definition, each wrapped in Baton's checks."""

from dataclasses import dataclass, field, replace
from typing import Any

from claude_agent_sdk import (
    HookMatcher,
    PermissionResult,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk.types import HookEvent

from lambdas.authoring.context import serving
from lambdas.turns.models import timestamp
from lambdas.worker.tools.confinement import reason_for
from lambdas.worker.tools.gate import Attempt, judge
from lambdas.worker.tools.hooks import Hook, Json, ToolHooks


@dataclass
class DefinitionHooks:
    baton: ToolHooks
    _allowed: set[str] = field(default_factory=set)
    """The calls that a `PreToolUse` hook has allowed."""

    def matchers(self) -> dict[HookEvent, list[HookMatcher]]:
        """Baton's hooks, and then the definition's."""
        matchers = self.baton.matchers()
        for event, own in (self.baton.agent.agent.options.hooks or {}).items():
            wrap = self._supervised if event == "PreToolUse" else self._saving_files
            wrapped = [replace(each, hooks=list(map(wrap, each.hooks))) for each in own]
            matchers[event] = [*matchers.get(event, []), *wrapped]
        return matchers

    async def can_use_tool(
        self, tool: str, input: Json, context: ToolPermissionContext
    ) -> PermissionResult:
        """The CLI asks this about a call that no rule allows."""
        if context.tool_use_id in self._allowed:
            return PermissionResultAllow()
        if own := self.baton.agent.agent.options.can_use_tool:
            return await own(tool, input, context)
        return PermissionResultDeny(message=reason_for(tool))

    def _supervised(self, hook: Hook) -> Hook:
        """A `PreToolUse` hook sees the input that will run, and its `defer` asks for approval."""
        baton, state, calls = self.baton, self.baton.state, self.baton.calls

        async def supervised(event: Json, tool_use_id: object, context: object) -> Any:
            attempt = Attempt.of(event)
            await state.stop_signal.on_error(baton.until_ready(attempt))
            decision = state.turn.decisions.get(attempt.id)
            if decision and decision.input is not None:
                event = {**event, "tool_input": decision.input}
            with serving(calls.register(attempt.id, attempt.name, attempt.input)):
                answer = await hook(event, tool_use_id, context)
            match answer:
                case {"hookSpecificOutput": {"permissionDecision": "defer"}} if state.replay:
                    answer = {}
                case {"hookSpecificOutput": {"permissionDecision": "defer"}}:
                    need = await baton.need(attempt, flagged=True)
                    calls.note(attempt.id, verdict := judge(attempt, state.turn, need))
                    answer = {} if verdict.may_run else verdict.reply()
                case {"hookSpecificOutput": {"permissionDecision": "allow"}}:
                    self._allowed.add(attempt.id)
            # It may have taken its time, and the tool starts when the last hook has answered.
            await state.stop_signal.on_error(baton.poller.look(exact=True))
            await state.stop_signal.hold_if_stopping()
            if attempt.id in calls.started:
                calls.started[attempt.id] = timestamp()
            return answer

        return supervised

    def _saving_files(self, hook: Hook) -> Hook:
        """What a hook writes is saved at once, because it does not run again after a crash."""
        baton, stop_signal = self.baton, self.baton.state.stop_signal

        async def saving_files(event: Json, tool_use_id: object, context: object) -> Any:
            if (served := baton.calls.served.get(str(tool_use_id))) and served.wait:
                return {}  # the call has no result yet
            answer = await hook(event, tool_use_id, context)
            if not stop_signal.stop:
                await stop_signal.on_error(baton.files.checkpoint())
            return answer

        return saving_files
