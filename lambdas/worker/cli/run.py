"""One run of the CLI, from its options and first message to the outcome."""

import asyncio
import time
from dataclasses import replace
from typing import Any, cast

from anyio.to_thread import run_sync
from claude_agent_sdk import (
    ClaudeAgentOptions,
    DeferredToolUse,
    Message,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    UserMessage,
)

from lambdas.authoring import names
from lambdas.turns.models import Pending, timestamp
from lambdas.turns.states import Status
from lambdas.turns.transcript import marks
from lambdas.turns.transcript.entries import blocks
from lambdas.worker.agent import HostedAgent, agent_failed
from lambdas.worker.cli.options import safe_options
from lambdas.worker.cli.servers import ServerMonitor
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.outcome import Outcome, Stop, TurnError, outcome_of
from lambdas.worker.polling import TurnPoller
from lambdas.worker.state import InvocationState
from lambdas.worker.tools import in_process, results
from lambdas.worker.tools.definition_hooks import DefinitionHooks
from lambdas.worker.tools.hooks import ToolHooks
from lambdas.worker.transcript import recovery
from lambdas.worker.transcript.recorder import TurnRecorder
from lambdas.worker.transcript.refusals import MEDIA
from lambdas.worker.transcript.store import pruned
from store_adapter import InvalidInputError

CARRY_ON = (
    "The host paused your work; the user did not interrupt you. Continue with the user's last"
    " request. If you had begun a reply, it was lost, so start it again."
)
# With this the CLI goes on by itself from the last result. A message would add a made-up reply.
_RESUME_FROM_RESULT = {"CLAUDE_CODE_RESUME_INTERRUPTED_TURN": "1"}


class CliRun:
    def __init__(
        self, state: InvocationState, recorder: TurnRecorder, agent: HostedAgent, left: Allowance
    ) -> None:
        self._state = state
        self._recorder = recorder
        self._agent = agent
        self._allowance = left
        self._files = state.checkpoints(agent, recorder.warn)
        self._poller = TurnPoller(state, recorder.heard)
        self._servers = ServerMonitor(agent, state.cli, recorder)
        self._hooks = ToolHooks(
            state, recorder, agent, self._files, self._poller, self._servers, left
        )
        self._media_sent = 0
        self._after_job = bool(recorder.calls.jobs) and not recorder.calls.resumed
        # A hook, or a server that starts with the CLI, uses the files with no tool call.
        self._files_in_use = bool(agent.has_hooks or agent.remote)
        for fault in names.unusable(agent.schemas):
            recorder.warn("tool_unavailable", fault)

    async def run(self) -> Outcome:
        state, recorder = self._state, self._recorder
        options = await self._options()
        first_message = asyncio.create_task(self._restore_and_prompt())
        result = None
        polling = state.stop_signal.in_background(self._poller.run())
        try:
            if self._files_in_use or self._agent.agent.workspace.prepare or self._after_job:
                await first_message
            if not state.stop_signal.stop:
                served, redacted = recorder.calls.served, state.credentials.redacted
                with in_process.with_current_call(options, served, redacted):
                    result = await state.cli.run(options, first_message, self._on_message)
        finally:
            polling.cancel()
            await first_message
        if result is None or recorder.calls.started:
            await state.cli.closed()
        if state.stop_signal.error:
            raise state.stop_signal.error
        if result:
            result.result = state.credentials.redacted(result.result)
            result.errors = state.credentials.redacted(result.errors)
            recorder.meter.correct(result)
        await self._save_files()
        recorder.warnings += self._files.memory.warnings
        self._check_prompt()
        return replace(await self._outcome(result), progressed=state.cli.progressed)

    async def _options(self) -> ClaudeAgentOptions:
        state = self._state
        hooks = DefinitionHooks(self._hooks)
        try:
            safe = await run_sync(safe_options, self._agent, state.scratch, state.turn.decisions)
            options = state.session.options(self._files.memory.options(safe))
        except (InvalidInputError, OSError, ValueError) as error:
            raise agent_failed("The agent's options cannot be used", error) from error
        return replace(
            options,
            env=options.env | (_RESUME_FROM_RESULT if self._after_job else {}),
            hooks=hooks.matchers(),
            can_use_tool=hooks.can_use_tool,
            session_store=cast(Any, self._recorder.transcript),
        )

    async def _restore_and_prompt(self) -> dict[str, Any] | None:
        """Runs while the CLI boots. None means that the CLI goes on from where it stopped."""
        state, recorder = self._state, self._recorder
        try:
            turn = await state.started
            if turn.status is not Status.RUNNING or turn.cancel_requested:
                state.stop_signal.request(Stop.CANCELLED)
                return None
            await self._files.restore(self._agent.agent.workspace.ignore)
            await recorder.require_budget()
            await self._prepare_workspace()
            if state.stop_signal.stop:
                return None
            state.ready.set()
            if recorder.calls.resumed or self._after_job:
                return None
            if recorder.transcript.own:
                note = {"role": "user", "content": CARRY_ON}
                return {"type": "user", "isSynthetic": True, "message": note}
            prompt = await run_sync(state.repository.prompt, turn.turn_id)
            message = {"role": "user", "content": prompt}
            self._media_sent = _media({"message": message})
            return {"type": "user", "uuid": marks.prompt_uuid(turn.turn_id), "message": message}
        except Exception as error:
            state.stop_signal.report(error)
            return None

    async def _prepare_workspace(self) -> None:
        state = self._state
        if self._agent.agent.workspace.prepare:
            seconds = state.stop_at - time.time()
            await state.stop_signal.unless_stopped(self._agent.prepare(state.context, seconds))
            if not state.stop_signal.stop:  # a checkout that was cut off is not worth keeping
                await self._files.checkpoint()

    async def _on_message(self, message: Message) -> None:
        stop_signal = self._state.stop_signal
        self._recorder.record(message)
        if stop_signal.stop:
            return
        try:
            match message:
                case SystemMessage(subtype="init", data={"mcp_servers": servers}):
                    self._servers.warn_of_unconnected(servers)
                    await self._servers.check()
                    if self._agent.has_hooks:  # those that start a turn have run
                        await self._files.checkpoint()
                case UserMessage(content=[ToolResultBlock(is_error=True)]):
                    await self._recorder.require_budget()  # a malformed call reaches no hook
                    await self._servers.check()  # a server's token may have expired
                case StreamEvent(event={"type": "message_start"}) if self._state.cli.progressed:
                    await self._hooks.require_under_cap()  # the last reply may have had no call
        except TurnError as error:
            stop_signal.report(error)

    async def _save_files(self) -> None:
        """A process that a tool left behind may have changed them since the last checkpoint."""
        calls = self._recorder.calls
        if self._state.ready.is_set() and (calls.served or self._files_in_use):
            await self._state.cli.closed()
            self._state.scratch.end_processes()
            if not calls.unsaved:
                await self._files.checkpoint()

    def _check_prompt(self) -> None:
        stored = self._recorder.transcript.own[:1]
        if stored and _media(stored[0]) < self._media_sent:
            message = "An image or a document in the prompt could not be read, and was left out."
            self._recorder.warn("content_dropped", message)
        if self._recorder.transcript.withholds:
            message = (
                "The model no longer sees some earlier content, because its endpoint refused a"
                " request that held it. Rewind to before the turn that failed, or send it again."
            )
            self._recorder.warn("content_withheld", message)

    async def _outcome(self, result: ResultMessage | None) -> Outcome:
        stop_signal, structured = self._state.stop_signal, self._agent.structured
        stop = stop_signal.stop
        answer = recovery.answer_in(self._recorder.transcript.own, structured=structured)
        if stop_signal.failure:
            return Outcome(failure=stop_signal.failure)
        if stop is None and result and (result.total_cost_usd or 0) >= self._allowance.usd:
            return Outcome(failure=self._allowance.out_of_money)
        if (job := self._recorder.next_job) and stop is not Stop.CANCELLED:
            return Outcome(pending=job)
        if result and result.deferred_tool_use and stop is not Stop.CANCELLED:
            return await self._deferred(result.deferred_tool_use, result.terminal_reason)
        if result and (stop is None or (answer and not result.is_error)):
            return outcome_of(result, answer, structured=structured)
        return Outcome(
            stop=stop, outage=stop_signal.outage, retry_after=self._state.cli.retry_after
        )

    async def _deferred(self, call: DeferredToolUse, reason: str | None) -> Outcome:
        decision = self._state.turn.decisions.get(call.id)
        if decision or reason == "tool_deferred_unavailable":
            # Asking again would end the same way. The next invocation tells the model.
            given = results.decided(decision) or results.UNAVAILABLE
            await self._recorder.close_calls({call.id: given})
            return Outcome()
        # A deferral that no hook of ours has seen is a plugin's.
        kind = self._recorder.calls.deferred.get(call.id, "approval")
        if kind is None:
            return Outcome()
        pending = Pending(
            tool_use_id=call.id,
            tool_name=call.name,
            input=self._state.credentials.redacted({"input": pruned(call.input)})["input"],
            expires_at=timestamp(time.time() + self._state.limits.approval_timeout_seconds),
            kind=kind,
            approvers=self._agent.agent.approvers if kind == "approval" else "anyone",
        )
        schemas = recovery.schemas_in(self._recorder.transcript.main) | self._agent.schemas
        schema = schemas.get(call.name) if kind == "approval" else None
        return Outcome(pending=pending, input_schema=schema)


def _media(entry: dict[str, Any]) -> int:
    return sum(block.get("type") in MEDIA for block in blocks(entry))
