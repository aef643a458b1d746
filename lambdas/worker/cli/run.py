"""One run of the CLI, from its options and first message to the outcome."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    Message,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    UserMessage,
)

from lambdas.authoring import Context, SandboxError, names
from lambdas.authoring.context import serving
from lambdas.files import ignoring
from lambdas.runtime.settings import Limits
from lambdas.turns.models import Ledger, Turn
from lambdas.turns.states import Status
from lambdas.turns.transcript import marks
from lambdas.turns.transcript.entries import blocks, calls_in
from lambdas.worker.agent.credentials import AgentCredentials
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.cli import directory
from lambdas.worker.cli.client import CliClient
from lambdas.worker.cli.ending import Ending
from lambdas.worker.cli.launch import Launch
from lambdas.worker.cli.process import CliProcess, Holder
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Ran, Save, TurnStore
from lambdas.worker.limits.caps import Allowance
from lambdas.worker.limits.deadline import Deadline
from lambdas.worker.outcome import (
    Outcome,
    Stop,
    TurnError,
)
from lambdas.worker.shell.cli_commands import CliCommands
from lambdas.worker.shell.session import Shell
from lambdas.worker.stop_signal import StopSignal
from lambdas.worker.tools import in_process, notices
from lambdas.worker.tools.gate import ToolCall
from lambdas.worker.tools.hooks import ToolHooks
from lambdas.worker.tools.polling import TurnPoller
from lambdas.worker.tools.renewal import TokenRenewal
from lambdas.worker.tools.servers import ServerMonitor
from lambdas.worker.transcript import remembered
from lambdas.worker.transcript.recorder import TurnRecorder
from lambdas.worker.transcript.refusals import MEDIA

CARRY_ON = (
    "The host paused your work; the user did not interrupt you. Continue with the user's last"
    " request. If you had begun a reply, it was lost, so start it again."
)
# With this the CLI goes on by itself from the last result. A message would add a made-up reply.
_RESUME_FROM_RESULT = {"CLAUDE_CODE_RESUME_INTERRUPTED_TURN": "1"}
_DROPPED = "An image or a document in the prompt could not be read, and was left out."
_WITHHELD = (
    "The model no longer sees some earlier content, because its endpoint refused a request that"
    " held it. Rewind to before the turn that failed, or send it again."
)
_SETUP_FAILED = "The sandbox's setup command failed. The model was shown its output."
_NO_USER = "This agent keeps a memory for each user, and the session names no user."


@dataclass(kw_only=True)
class CliRun:
    """
    Attributes:
        started: The commit that marks the turn as running. The CLI boots while it is under way.
    """

    turn: Turn
    ledger: Ledger
    agent: HostedAgent
    context: Context
    store: TurnStore
    scratch: Scratch
    shell: Shell
    recorder: TurnRecorder
    stop_signal: StopSignal
    deadline: Deadline
    allowance: Allowance
    credentials: AgentCredentials
    version: str | None
    started: Awaitable[Turn]

    def __post_init__(self) -> None:
        agent, recorder, self._limits = self.agent, self.recorder, Limits.read()
        self._stop_at = min(self.deadline.stop_at, self.deadline.started + self.allowance.seconds)
        self.cli = CliClient(self.stop_signal, self._stop_at, self._limits.model_timeout_seconds)
        cancel = partial(self.stop_signal.request, Stop.CANCELLED)
        self._poller = TurnPoller(self.store, recorder.heard, cancel)
        running = partial(recorder.calls.running, recorder.transcript.has_result)
        self._renewal = TokenRenewal(self.credentials, self.scratch, self.cli.reconnect, running)
        self._servers = ServerMonitor(
            agent.remote,
            self.cli.servers,
            agent.verify,
            recorder.warn,
            self._renewal,
            self.scratch.workspace,
        )
        recorder.transcript.may_copy = not agent.has_command_hooks
        self._gate = agent.gate(self.turn, self.scratch, self._is_remembered)
        self._commands = CliCommands(
            self.shell,
            self.scratch,
            self.stop_signal,
            self._is_granted,
            recorder.calls.unstarted.add,
            shell_is_free=agent.permissions.shell_is_free,
        )
        ignored = ignoring.matcher(agent.agent.workspace.ignore)
        self._hooks = ToolHooks(
            gate=self._gate,
            calls=recorder.calls,
            transcript=recorder.transcript,
            poller=self._poller,
            servers=self._servers,
            stop_signal=self.stop_signal,
            deadline=self.deadline,
            shell=self.shell,
            commands=self._commands,
            save_files=self._save_files,
            save_output=self.store.save_output,
            path_notice=lambda target: notices.of_a_path(target, self.scratch, ignored),
            revise_plan=partial(directory.revise_plan, self.scratch),
            require_money=self._require_money,
            redacted=recorder.redacted,
            on_resumed_call=self.cli.note_resumed_call,
        )
        self.shell.on_ran = self._on_ran
        self._memory = agent.memory_for(self.context.user)
        self._launch = Launch(
            agent=agent,
            version=self.version,
            session_id=self.context.session_id,
            scratch=self.scratch,
            history=recorder.transcript.main,
            subagents=recorder.transcript.stored_subagents,
            files=self.store,
            memory=self._memory is not None,
            has_members=self.ledger.has_members,
            credentials=self.credentials.digest,
            may_keep=not self.context.replaying,
        )
        self._process: CliProcess | None = None
        self._may_freeze = False
        self._resting: asyncio.Future[None] | None = None
        self._media_sent = 0
        self._after_job = bool(recorder.calls.jobs) and not recorder.calls.resumed
        # A hook, or a server that starts with the CLI, uses the files with no tool call.
        self._files_in_use = bool(agent.has_hooks or agent.remote)

    async def run(self) -> Outcome:
        recorder = self.recorder
        for fault in names.unusable(self.agent.schemas):
            recorder.warn("tool_unavailable", fault)
        async with aclosing(self._launch), aclosing(self.shell):
            result = await self._converse()
        if self.stop_signal.error:
            raise self.stop_signal.error
        if result:
            result.result = recorder.redacted(result.result)
            result.errors = recorder.redacted(result.errors)
            recorder.meter.correct(result)
        await self._save_what_is_left()
        self._add_warnings()
        parts = self.turn, self.agent, self.cli, recorder, self.stop_signal, self.allowance
        return await Ending(*parts, self._stop_at < self.deadline.stop_at).of(result)

    async def close(self, *, completed: bool = False) -> None:
        """Keep the CLI if it has `completed` its turn, and knows just what the store does."""
        recorder = self.recorder
        differs = recorder.transcript.was_amended or self.credentials.were_in_a_file
        self._may_freeze &= completed and not (differs or recorder.warnings)
        await self._at_rest()
        if self._process and self._process.frozen:
            if self._may_freeze:
                self._launch.keep(self._process)
            else:
                await self._process.end()
        self._process = None

    async def _converse(self) -> ResultMessage | None:
        recorder, stop_signal, launch = self.recorder, self.stop_signal, self._launch
        await launch.prepare(self._fitted)
        first_message = asyncio.create_task(self._restore_and_prompt())
        result = None
        polling = stop_signal.in_background(self._poller.run())
        try:
            must_come_first = self.agent.agent.workspace.prepare or self._resumed_command
            if self._files_in_use or self._after_job or must_come_first or launch.needs_files:
                await first_message
            if not stop_signal.stop:
                served, redacted = recorder.calls.served, recorder.redacted
                with in_process.with_current_call(launch.options, served, redacted):
                    result = await self._run_cli(first_message)
        finally:
            polling.cancel()
            await first_message
        answered = result and not (result.is_error or result.deferred_tool_use or stop_signal.stop)
        self._may_freeze = launch.may_keep and bool(answered)
        # A result comes after the last entry is mirrored, so a turn with no call need not wait.
        if result is None or recorder.calls.started or self._files_in_use:
            await self._at_rest()
        return result

    async def _run_cli(
        self, first_message: Awaitable[dict[str, Any] | None]
    ) -> ResultMessage | None:
        transcript, answer = (
            self.recorder.transcript,
            self._renewal.answering(self._commands.answer),
        )
        holder = Holder(
            self._launch.options,
            self._hooks,
            transcript,
            self._commands,
            answer,
            self.context.posted_by,
        )
        self._process = process = await self._launch.process(holder)
        began = process.began_with
        self._servers.note_start(transcript.main[:began], transcript.main[began:])
        connected = self._servers.recover_from_refresh
        return await self.cli.run(process, self.scratch, first_message, self._on_message, connected)

    async def _at_rest(self) -> None:
        """Freeze the CLI and its servers, or end them. They then change no file."""
        if self._process and not self._resting:
            if self.stop_signal.stop:  # it will send nothing more, and may be slow to exit
                self.stop_signal.kill()
            process, freezes = self._process, self._may_freeze and not self.stop_signal.stop
            self._resting = asyncio.ensure_future(
                process.freeze(self.scratch, has_servers=bool(self.agent.remote))
                if freezes
                else process.end()
            )
        if self._resting:
            await self._resting

    def _fitted(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        return replace(
            self._renewal.fitted(options),
            env=options.env | (_RESUME_FROM_RESULT if self._after_job else {}),
            **remembered.skills_choices(self.recorder.transcript.own),
        )

    async def _restore_and_prompt(self) -> dict[str, Any] | None:
        """Runs while the CLI boots. None means that the CLI goes on from where it stopped."""
        try:
            # The budget is read meanwhile, and its answer is kept for the check below.
            turn, _ = await asyncio.gather(self.started, self.store.check_budget(0))
            if turn.status is not Status.RUNNING or turn.cancel_requested:
                self.stop_signal.request(Stop.CANCELLED)
                return None
            ignore = self.agent.agent.workspace.ignore
            await self.store.restore_files(ignore, self._memory, self.credentials.scrubbed)
            self.agent.open(self.shell)
            await self._require_budget()
            await self._prepare_workspace()
            await self._ready_for_resumed_command()
            if self.stop_signal.stop:
                return None
            self._hooks.ready.set()
            if self.recorder.calls.resumed or self._after_job:
                return None
            if self.recorder.transcript.own:
                note = {"role": "user", "content": CARRY_ON}
                return {"type": "user", "isSynthetic": True, "message": note}
            message = {"role": "user", "content": await self.store.prompt()}
            self._media_sent = _media({"message": message})
            return {"type": "user", "uuid": marks.prompt_uuid(turn.turn_id), "message": message}
        except Exception as error:
            self.stop_signal.report(error)
            return None

    async def _prepare_workspace(self) -> None:
        if self.agent.agent.workspace.prepare:
            seconds = self._stop_at - time.time()
            await self.stop_signal.unless_stopped(self.agent.prepare(self.context, seconds))
            if not self.stop_signal.stop:  # a checkout that was cut off is not worth keeping
                await self._save_files()

    @cached_property
    def _resumed_command(self) -> ToolCall | None:
        """The Bash call that this invocation starts by running."""
        if not (resumed := self.recorder.calls.resumed) or self.context.replaying:
            return None
        made = calls_in(self.recorder.transcript.own).get(resumed)
        decision = self.turn.decisions.get(resumed)
        runs = made and made["name"] == "Bash" and (decision is None or decision.allow)
        return ToolCall(resumed, "Bash", {}) if runs else None

    async def _ready_for_resumed_command(self) -> None:
        """Before the CLI starts. Stopping it for an outage would end the call and its approval."""
        if (call := self._resumed_command) and not self.stop_signal.stop:
            with suppress(SandboxError):  # its command will say so
                await self.shell.ready(set_up=await self._hooks.sets_up(call))

    async def _on_message(self, message: Message) -> None:
        self.recorder.record(message)
        if self.stop_signal.stop:
            return
        try:
            match message:
                case SystemMessage(subtype="init", data={"mcp_servers": servers}):
                    self._servers.warn_of_unconnected(servers)
                    await self._servers.check()
                    if self.agent.has_hooks:  # those that start a turn have run
                        await self._save_files()
                case StreamEvent(event={"content_block": {"type": "tool_use", "name": "Bash"}}):
                    if self._may_run_unasked("Bash"):
                        self.shell.ready_meanwhile()
                case UserMessage(content=[ToolResultBlock(is_error=True) as failed]):
                    self._commands.forget(failed.tool_use_id)
                    await self._require_budget()  # a malformed call reaches no hook
                    await self._servers.check()  # a server's token may have expired
                case StreamEvent(event={"type": "message_start"}) if self.cli.progressed:
                    await self._require_under_cap()  # the last reply may have had no call
        except TurnError as error:
            self.stop_signal.report(error)

    def _may_run_unasked(self, tool: str) -> bool:
        waits = True in self.agent.permissions.gates_on(tool) and tool not in self.ledger.remembered
        return not (waits or self.context.replaying)

    async def _is_granted(self, event: dict[str, Any], input: dict[str, Any]) -> bool:
        call = ToolCall(event.get("tool_use_id", ""), event["tool_name"], input, cwd=event["cwd"])
        if input != event["tool_input"]:
            self._commands.inputs[call.id] = input
        with serving(self.recorder.calls.register(call.id, call.name, event["tool_input"])):
            return await self._gate.grants(call)

    def _on_ran(self, call_id: str | None, ran: Ran) -> None:
        self._warn_of_conflicts(ran.save)
        if ran.setup_failure is not None:
            self.recorder.warn("setup_failed", _SETUP_FAILED)
        self._hooks.note_command(call_id, ran)

    async def _is_remembered(self, tool: str) -> bool:
        if tool not in self.ledger.remembered:
            return False
        now = await self._poller.look(exact=True)  # it may have been taken back since
        return now.ledger.remembers(tool, self.agent.agent.approvers)

    async def _require_money(self) -> None:
        await asyncio.gather(self._require_under_cap(), self._require_budget())

    async def _require_under_cap(self) -> None:
        if await self.cli.spent_usd() >= self.allowance.usd:
            raise TurnError(self.allowance.out_of_money.code, self.allowance.out_of_money.message)

    async def _require_budget(self) -> None:
        unrecorded = self.recorder.meter.total.usd - self.turn.cost_usd
        if failure := await self.store.check_budget(unrecorded):
            raise TurnError(failure.code, failure.message)

    async def _save_files(self) -> Save:
        self._warn_of_conflicts(save := await self.store.save_files())
        return save

    def _warn_of_conflicts(self, save: Save) -> None:
        for conflict in save.conflicts:
            self.recorder.warn("file_conflict", conflict)

    async def _save_what_is_left(self) -> None:
        """A server, or a tool's thread, may have changed the files since they were saved."""
        calls = self.recorder.calls
        if self._hooks.ready.is_set() and (calls.served or self._files_in_use):
            await self._at_rest()
            self.scratch.end_processes()
            if not calls.unsaved:
                await self._save_files()

    def _add_warnings(self) -> None:
        recorder = self.recorder
        if self.agent.agent.memory and not (self._memory or self.ledger.has_members):
            recorder.warn("memory_unavailable", _NO_USER)
        recorder.warnings += self.store.memory_warnings
        if any(_media(prompt) < self._media_sent for prompt in recorder.transcript.own[:1]):
            recorder.warn("content_dropped", _DROPPED)
        if self._launch.withholds:
            recorder.warn("content_withheld", _WITHHELD)


def _media(entry: dict[str, Any]) -> int:
    return sum(block.get("type") in MEDIA for block in blocks(entry))
