"""The hooks around each tool call. They ask the gate, and store each step before the next."""

import os
import shlex
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anyio.to_thread import run_sync
from claude_agent_sdk import HookMatcher
from claude_agent_sdk.types import HookEvent

from lambdas.authoring.context import Wait, serving
from lambdas.authoring.permissions import FILE_TOOLS
from lambdas.turns.models import timestamp
from lambdas.worker.agent import HostedAgent, turn_error_in
from lambdas.worker.cli.servers import ServerMonitor
from lambdas.worker.files.checkpoints import Checkpoints
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.outcome import Stop, TurnError
from lambdas.worker.polling import TurnPoller
from lambdas.worker.state import InvocationState
from lambdas.worker.tools import results
from lambdas.worker.tools.confinement import Confinement, reason_for
from lambdas.worker.tools.gate import READ_ONLY_TOOLS, Attempt, Need, Verdict, judge
from lambdas.worker.tools.in_process import ServedCall
from lambdas.worker.tools.jobs import WaitingCall
from lambdas.worker.transcript.recorder import TurnRecorder

if TYPE_CHECKING:
    from lambdas.worker.replay import Replay

Json = dict[str, Any]
Hook = Callable[[Any, Any, Any], Awaitable[Any]]

# The turn ends with this call, so the model would never act on a note that came with its result.
_LAST_CALL = "StructuredOutput"


@dataclass
class ToolHooks:
    state: InvocationState
    recorder: TurnRecorder
    agent: HostedAgent
    files: Checkpoints
    poller: TurnPoller
    servers: ServerMonitor
    allowance: Allowance

    def __post_init__(self) -> None:
        self.turn, self.stop_signal = self.state.turn, self.state.stop_signal
        self.calls, self.transcript = self.recorder.calls, self.recorder.transcript
        scratch = self.state.scratch
        self._confinement = Confinement(
            self.agent.permissions,
            writable=[scratch.workspace, scratch.memory, scratch.temporary],
            readable=[scratch.root / "plugins"],
            plugins=self.agent.plugins,
        )

    def matchers(self) -> dict[HookEvent, list[HookMatcher]]:
        def guarded(hook: Callable[[Json], Awaitable[Json]]) -> list[Hook]:
            return [lambda event, _id, _context: self.stop_signal.on_error(hook(event))]

        timeout = self.state.limits.worker_timeout_seconds
        before = HookMatcher(hooks=guarded(self._before), timeout=timeout, on_failure="block")
        after = HookMatcher(hooks=guarded(self._after), timeout=timeout)
        return {"PreToolUse": [before], "PostToolUse": [after], "PostToolUseFailure": [after]}

    async def until_ready(self, call: Attempt) -> None:
        """Wait for the files, and check the gates against a server that has connected late."""
        if self.calls.is_resumed(call.id):
            self.state.cli.note_resumed_call(call.id)
        await self.state.ready.wait()
        await self.servers.verify_before(call.name)

    async def need(self, call: Attempt, *, flagged: bool = False) -> Need:
        ledger = self.state.ledger
        if call.name in ledger.remembered:  # it may have been taken back since the turn began
            ledger = await run_sync(self.state.repository.ledger)
        remembered = ledger.remembers(call.name, self.agent.agent.approvers)
        return await self.agent.need(call, remembered=remembered, flagged=flagged)

    async def require_under_cap(self) -> None:
        if await self.state.cli.spent_usd() >= self.allowance.usd:
            raise TurnError(self.allowance.out_of_money.code, self.allowance.out_of_money.message)

    async def _before(self, event: Json) -> Json:
        attempt = Attempt.of(event)
        attempt = replace(attempt, id_reused=self.transcript.has_result(attempt.id))
        await self.until_ready(attempt)
        with serving(self.calls.register(attempt.id, attempt.name, attempt.input)):
            need = await self.need(attempt)
        verdict = self._verdict(attempt, need, event["cwd"])
        if verdict.decision != "defer":
            await self.transcript.mirrored(attempt.id)
            if attempt.name != _LAST_CALL:
                await self.require_under_cap()
                await self.recorder.require_budget()
        if verdict.may_run:
            edit = results.edit_notice(self.turn.decisions.get(attempt.id))
            restart = None if attempt.in_subagent else await self.servers.restart_notice()
            verdict = replace(verdict, notice="\n".join(filter(None, [edit, restart])))
            await self._let_through(attempt, repeatable=need == "client_tool")
        self.calls.note(attempt.id, verdict)
        return verdict.reply()

    def _verdict(self, attempt: Attempt, need: Need, cwd: str) -> Verdict:
        if self.state.replay:
            return self._replayed(self.state.replay, attempt, need, cwd)
        calls, resumed = self.calls, self.calls.is_resumed(attempt.id)
        # A resumed call always runs, so a turn always moves on. A command behind a deferred one
        # could move the shell from under it.
        behind = attempt.name == "Bash" and "Bash" in map(calls.names.get, calls.deferred)
        late = self.state.deadline.too_late(attempt, time.time())
        verdict = judge(attempt, self.turn, need, hand_over=not resumed and (behind or late))
        if verdict.decision is None and self._confinement.refuses(attempt, cwd):
            in_code = self.agent.permissions.decides_in_code
            verdict = Verdict("ask" if in_code else "deny", reason_for(attempt.name))
        if verdict.may_run and resumed and attempt.name == "Bash":
            return self._where_it_was_made(attempt, verdict, Path(cwd))
        return verdict

    def _replayed(self, replay: "Replay", attempt: Attempt, need: Need, cwd: str) -> Verdict:
        """Nothing waits: what would need an answer gets the recorded one."""
        is_file_tool = attempt.name in FILE_TOOLS
        by_rules = need == "nothing" and not self.agent.permissions.decides_in_code
        if (is_file_tool or by_rules) and self._confinement.refuses(attempt, cwd):
            return Verdict("deny", reason_for(attempt.name))
        in_process = attempt.name in self.agent.schemas or need == "client_tool"
        served, has_hooks = self.calls.served[attempt.id], self.agent.has_hooks
        return replay.verdict(attempt, served, in_process=in_process, has_hooks=has_hooks)

    async def _let_through(self, attempt: Attempt, *, repeatable: bool) -> None:
        if attempt.name not in READ_ONLY_TOOLS:
            await self.transcript.store(self.calls.finished)
        # Last, so that no wait comes between this and the tool's start.
        if self.calls.is_resumed(attempt.id) and not repeatable:
            await self.poller.release(attempt.id)
        else:
            await self.poller.look(exact=True)
        await self.stop_signal.hold_if_stopping()
        self.calls.started[attempt.id] = timestamp()

    async def _after(self, event: Json) -> Json:
        """Runs before the result is mirrored, so the transcript is never ahead of the files."""
        attempt = Attempt.of(event)
        self.calls.ended[attempt.id] = timestamp()
        if not self.stop_signal.stop:  # otherwise they are saved once nothing is running
            await self._save_files(attempt)
        served = self.calls.served.get(attempt.id)
        if served and served.wait:
            return await self._begin_job(attempt, served, served.wait)
        if self.stop_signal.stop:
            return {}
        if served and (error := turn_error_in(served.error)):
            self.calls.interrupted[attempt.id] = error.failure.message
            raise error
        match event:
            case {"tool_name": "Agent", "tool_response": {"agentId": agent_id}}:
                await self.transcript.mirrored_subagent(agent_id)
        self.calls.finish(attempt.id, in_subagent=attempt.in_subagent)
        if attempt.in_subagent or attempt.name == _LAST_CALL:
            return {}
        note = await self.poller.steering_note() or self.files.take_conflicts()
        output = {"hookEventName": event["hook_event_name"], "additionalContext": note}
        return {"hookSpecificOutput": output} if note else {}

    async def _save_files(self, attempt: Attempt) -> None:
        try:
            if attempt.name != "Read":
                await self.files.checkpoint()
        except TurnError as error:
            self.calls.unsaved[attempt.id] = error.failure.message
            raise

    async def _begin_job(self, attempt: Attempt, served: ServedCall, wait: Wait) -> Json:
        """Store the job, and end the CLI's run once the other calls of this reply are over."""
        if attempt.in_subagent:  # it is not counted, so the main agent's repeat gets the same key
            return {}
        started_at = self.calls.started[attempt.id]
        given = self.state.credentials.redacted({"input": served.arguments})["input"]
        job = WaitingCall.of(served.call, attempt.name, given, wait, started_at, time.time())
        self.calls.jobs[attempt.id] = job
        self.calls.finish(attempt.id, in_subagent=False)
        del self.calls.ended[attempt.id]
        await self.transcript.add(job.entry())
        if self.calls.is_resumed(attempt.id):  # here the CLI would ignore `continue_`
            self.stop_signal.request(Stop.WAITING)
            await self.stop_signal.hold_if_stopping()
        return {"continue_": False}

    def _where_it_was_made(self, attempt: Attempt, verdict: Verdict, shell: Path) -> Verdict:
        """Each invocation has a new shell. The CLI tells the model so, but only after this call."""
        directory = Path((self.calls.resumed and self.calls.resumed.directory) or shell)
        if directory == shell:
            return verdict
        if not (directory.is_dir() and os.access(directory, os.X_OK)):
            return Verdict("deny", f"This call did not run: its directory, {directory}, is gone.")
        given = attempt.input if verdict.input is None else verdict.input
        command = f"cd {shlex.quote(str(directory))}\n{given.get('command', '')}"
        return replace(verdict, input={**given, "command": command})
