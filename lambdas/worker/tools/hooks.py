"""The hooks around each tool call. They ask the gate, and store each step before the next."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lambdas.authoring.context import Wait, serving
from lambdas.authoring.permissions import FILE_TOOLS, PLAN_TOOL, READ_ONLY_TOOLS
from lambdas.runtime.times import timestamp
from lambdas.turns.changed_files import named
from lambdas.worker.interfaces import Ran, Save
from lambdas.worker.limits.deadline import Deadline
from lambdas.worker.outcome import OutageError, Stop, TurnError, turn_error_in
from lambdas.worker.shell.cli_commands import BashCall, CliCommands
from lambdas.worker.shell.session import Shell
from lambdas.worker.stop_signal import StopSignal
from lambdas.worker.tools import notices
from lambdas.worker.tools.confinement import path_in, target_of
from lambdas.worker.tools.gate import Gate, ToolCall, Verdict
from lambdas.worker.tools.polling import TurnPoller
from lambdas.worker.tools.servers import ServerMonitor
from lambdas.worker.transcript.calls import Calls, ServedCall
from lambdas.worker.transcript.jobs import WaitingCall
from lambdas.worker.transcript.store import Transcript

Json = dict[str, Any]
Hook = Callable[[Any, Any, Any], Awaitable[Any]]

# The turn ends with this call, so the model would never act on a note that came with its result.
_LAST_CALL = "StructuredOutput"


@dataclass(kw_only=True)
class ToolHooks:
    """
    Attributes:
        path_notice: What a file tool's call is told about its path.
        require_money: Raises if the turn may not pay for another reply.
        on_resumed_call: The CLI announces a deferred call only to the hooks.
        ready: Set once the files are restored and the budget is checked, so that tools may run.
    """

    gate: Gate
    calls: Calls
    transcript: Transcript
    poller: TurnPoller
    servers: ServerMonitor
    stop_signal: StopSignal
    deadline: Deadline
    shell: Shell
    commands: CliCommands
    save_files: Callable[[], Awaitable[Save]]
    save_output: Callable[[], Awaitable[None]]
    path_notice: Callable[[Path | None], str | None]
    revise_plan: Callable[[Json, Json], None]
    require_money: Callable[[], Awaitable[None]]
    redacted: Callable[[Json], Json]
    on_resumed_call: Callable[[str], None]
    ready: asyncio.Event = field(default_factory=asyncio.Event)
    allowed_by_own_hook: set[object] = field(default_factory=set)
    _notes: list[str] = field(default_factory=list)
    """For the model, with the next result."""
    _told_a_subagent: int = 0
    _by_subagent: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    _passed: dict[str, tuple[ToolCall, Verdict]] = field(default_factory=dict)

    def is_granted(self, call_id: str | None, input: Json) -> bool:
        """Whether a person or the definition has allowed a call, as the hooks have left it."""
        if (passed := self._passed.get(call_id or "")) is None:
            return False
        call, verdict = passed
        if verdict.decision == "allow" and call.name not in FILE_TOOLS:
            return True
        planning = call.planning and verdict.decision != "allow"
        return self.gate.covers(replace(call, input=input, planning=planning))

    def note_save(self, call_id: str | None, save: Save) -> None:
        self._notes += save.conflicts
        self.servers.changed.update(it["path"] for it in save.changed)
        if call_id:
            self.calls.changed[call_id] += save.changed

    def note_command(self, call_id: str | None, ran: Ran) -> None:
        self.note_save(call_id, ran.save)
        self._notes += notices.of_a_command(ran) if self.gate.permissions.has_shell else []

    async def sets_up(self, call: ToolCall) -> bool:
        return self.shell.has_setup and await self.gate.may_set_up(call)

    async def before(self, event: Json) -> Json:
        return await self.stop_signal.on_error(self._before(event))

    async def after(self, event: Json) -> Json:
        return await self.stop_signal.on_error(self._after(event))

    async def around_own_check(self, event: Json, check: Callable[[Json], Awaitable[Any]]) -> Any:
        """Run a `PreToolUse` hook of the definition's. Its `defer` asks for approval."""
        call = await self.stop_signal.on_error(self._once_ready(event))
        event = {**event, "cwd": call.cwd}
        decision = self.gate.turn.decisions.get(call.id)
        if decision and decision.input is not None:  # it sees the input that will run
            event = {**event, "tool_input": decision.input}
        with serving(self.calls.register(call.id, call.name, call.input)):
            answer = await check(event)
        if "additionalContext" in str(answer):
            self.transcript.note_annotated(call.id)
        match answer:
            case {"hookSpecificOutput": {"permissionDecision": "defer"}}:
                verdict = self._noted(call, await self.gate.decide(replace(call, flagged=True)))
                answer = {} if verdict.may_run else verdict.reply()
            case {"hookSpecificOutput": {"updatedInput": dict(changed)}}:
                self.commands.inputs[call.id] = changed
        # It may have taken its time, and the tool starts when the last hook has answered.
        await self.stop_signal.on_error(self.poller.look(exact=True))
        await self.stop_signal.hold_if_stopping()
        if call.id in self.calls.started:
            self.calls.started[call.id] = timestamp()
        return answer

    async def around_own_hook(self, call_id: object, hook: Callable[[], Awaitable[Any]]) -> Any:
        """What any other hook writes is saved at once, since a crash does not run it again."""
        if (served := self.calls.served.get(str(call_id))) and served.wait:
            return {}  # the call has no result yet
        answer = await hook()
        # An answer to any other event is mirrored with the message that it follows.
        if answer and served:
            self.transcript.note_annotated(served.call.id)
        if not self.stop_signal.stop:
            self.note_save(None, await self.stop_signal.on_error(self.save_files()))
        return answer

    async def _once_ready(self, event: Json) -> ToolCall:
        """Wait for the files, and check the gates against a server that has connected late."""
        call_id, tool, given = event["tool_use_id"], event["tool_name"], event["tool_input"]
        id_reused = self.transcript.is_answered(call_id)
        if self.calls.is_resumed(call_id):
            self.on_resumed_call(call_id)
        await self.ready.wait()
        await self.servers.verify_before(tool)
        cwd = self.commands.carried or event["cwd"]
        if tool in FILE_TOOLS and cwd != event["cwd"]:  # the CLI has resolved its path wrongly
            given = given | path_in(tool, await self.transcript.input_of(call_id))
        return ToolCall(
            call_id,
            tool,
            given,
            in_subagent="agent_id" in event,
            id_reused=id_reused,
            cwd=cwd,
            cli_knows_cwd=cwd == event["cwd"],
            planning=event.get("permission_mode") == "plan",
        )

    async def _before(self, event: Json) -> Json:
        call, calls = await self._once_ready(event), self.calls
        # A resumed call always runs, so a turn always moves on. A command behind a deferred one
        # could move the shell from under it.
        behind = call.name == "Bash" and "Bash" in map(calls.names.get, calls.deferred)
        await self.servers.reopen_files(call.name)
        stale = not await self.servers.renewal.renew_for(call.name)
        late = stale or self.deadline.too_late(call.name, call.input, time.time())
        call = replace(call, must_hand_over=not calls.is_resumed(call.id) and (behind or late))
        with serving(calls.register(call.id, call.name, call.input)):
            verdict = await self.gate.decide(call)
        if call.name == "Bash" and verdict.may_run:
            verdict = await self._with_the_sandbox_ready(call, verdict)

        if verdict.decision != "defer":
            await self.transcript.replied(call.id)
        if verdict.decision == "deny":
            await self._require_money_after(call)
        if verdict.may_run:
            restart = None if call.in_subagent else await self.servers.restart_notice()
            told = filter(None, [verdict.notice, restart, self._about_its_path(call)])
            verdict = replace(verdict, notice="\n".join(told))
            calls.served[call.id].result = verdict.result
            self._passed[call.id] = call, verdict
            if call.name == PLAN_TOOL and verdict.input:
                self.revise_plan(call.input, verdict.input)
            await self._let_through(call, repeatable=verdict.result is not None)
            if verdict.notice:
                self.transcript.note_annotated(call.id)
        return self._noted(call, verdict).reply()

    async def _with_the_sandbox_ready(self, call: ToolCall, verdict: Verdict) -> Verdict:
        """If that fails or takes too long, the call is left to the next invocation."""
        may_wait = not (call.in_subagent or self.calls.is_resumed(call.id))
        recorded = str(verdict.result.content) if verdict.result else None
        self.commands.inputs.setdefault(call.id, verdict.input or call.input)
        try:
            sets_up = await self.sets_up(call)
            await self.commands.expect(BashCall(call.id, sets_up, recorded, call.in_subagent))
        except OutageError:
            if not may_wait:
                raise
            return Verdict("defer")
        late = self.deadline.too_late(call.name, call.input, time.time())
        return Verdict("defer") if may_wait and late and recorded is None else verdict

    def _about_its_path(self, call: ToolCall) -> str | None:
        if call.name in ("Glob", "Grep") and not call.cli_knows_cwd:
            return notices.FROM_THE_WORKSPACE
        if call.name not in FILE_TOOLS or not self.gate.permissions.has_shell:
            return None
        return self.path_notice(target_of(call.name, call.input, call.cwd))

    def _noted(self, call: ToolCall, verdict: Verdict) -> Verdict:
        if not verdict.may_run:
            self.commands.forget(call.id)
        if verdict.decision == "deny":
            self.calls.refused.add(call.id)
        elif verdict.decision == "defer":
            self.calls.deferred[call.id] = verdict.waits_for or self.calls.deferred.get(call.id)
        return verdict

    async def _let_through(self, call: ToolCall, *, repeatable: bool) -> None:
        reads = call.name in READ_ONLY_TOOLS
        first = self.poller.look() if reads else self._store(call)
        await asyncio.gather(first, self._require_money_after(call))
        # Last, so that no wait comes between this and the tool's start.
        if self.calls.is_resumed(call.id) and not repeatable:
            await self.poller.release(call.id)
        elif not reads:
            await self.poller.look(exact=True)
        await self.stop_signal.hold_if_stopping()
        self.calls.started[call.id] = timestamp()

    async def _store(self, call: ToolCall) -> None:
        await self.transcript.store(call.id, self.calls.finished, call.cwd)

    async def _require_money_after(self, call: ToolCall) -> None:
        if call.name != _LAST_CALL:
            await self.require_money()

    async def _after(self, event: Json) -> Json:
        """Runs before the result is mirrored, so the transcript is never ahead of the files."""
        call_id, tool, in_subagent = event["tool_use_id"], event["tool_name"], "agent_id" in event
        self.calls.ended[call_id] = timestamp()
        await self.shell.settled()
        self.commands.forget(call_id)
        if tool != "Read" and not self.stop_signal.stop:  # or they are saved once nothing runs
            try:
                if tool in ("Bash", *READ_ONLY_TOOLS):
                    await self.save_output()
                else:
                    self.note_save(call_id, await self.save_files())
            except TurnError as error:
                self.calls.unsaved[call_id] = error.failure.message
                raise
        served = self.calls.served.get(call_id)
        if served and served.wait:
            # A subagent's is not counted, so the main agent's repeat gets the same key.
            return {} if in_subagent else await self._begin_job(tool, served, served.wait)
        if self.stop_signal.stop:
            return {}
        if served and (failed := turn_error_in(served.error)):
            self.calls.interrupted[call_id] = failed.failure.message
            raise failed
        match event:
            case {"tool_name": "Agent", "tool_response": {"agentId": agent_id}}:
                await self.transcript.mirrored_subagent(agent_id)
                for each in self._by_subagent.pop(agent_id, ()):
                    self.calls.changed[call_id] += self.calls.changed[each]
        self.calls.finish(call_id, in_subagent=in_subagent)
        if tool == _LAST_CALL:
            return {}
        if in_subagent:  # the main agent is told too, later
            self._by_subagent[event["agent_id"]].append(call_id)
            told = self._told_a_subagent
            note, self._told_a_subagent = "\n".join(self._notes[told:]), len(self._notes)
        elif not (note := await self.poller.steering_note() or ""):
            note, self._notes, self._told_a_subagent = "\n".join(self._notes), [], 0
        if not note:
            return {}
        self.transcript.note_annotated(call_id)
        output = {"hookEventName": event["hook_event_name"], "additionalContext": note}
        return {"hookSpecificOutput": output}

    async def _begin_job(self, tool: str, served: ServedCall, wait: Wait) -> Json:
        """Store the job, and end the CLI's run once the other calls of this reply are over."""
        call_id, given = served.call.id, self.redacted({"input": served.arguments})["input"]
        started_at = self.calls.started[call_id]
        job = WaitingCall.of(served.call, tool, given, wait, started_at, time.time())
        job = job._replace(changed=named(self.calls.changed[call_id]))
        self.calls.jobs[call_id] = job
        self.calls.finish(call_id, in_subagent=False)
        del self.calls.ended[call_id]
        await self.transcript.mirrored(call_id)
        await self.transcript.add(job.entry())
        if self.calls.is_resumed(call_id):  # here the CLI would ignore `continue_`
            self.stop_signal.request(Stop.WAITING)
            await self.stop_signal.hold_if_stopping()
        return {"continue_": False}
