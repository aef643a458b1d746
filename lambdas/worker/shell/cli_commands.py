"""The commands that the CLI would have run: Bash calls, skills' inline commands, and hooks."""

import asyncio
import json
import math
import os
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lambdas.authoring import SandboxError
from lambdas.sandbox.messages import Command
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Ran
from lambdas.worker.outcome import OutageError
from lambdas.worker.shell import hook_replies
from lambdas.worker.shell.hook_replies import IsGranted
from lambdas.worker.shell.prefix import Answer, Relayed
from lambdas.worker.shell.relay import ENDS_A_SHELL_LINE
from lambdas.worker.shell.session import Shell, refused
from lambdas.worker.stop_signal import StopSignal

# A call that was let through may yet be refused by another hook, and nothing says so.
_STARTS_WITHIN_SECONDS = 5
_FOR_HOOKS = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_ENTER = (
    "cd {0} 2>/dev/null || {{ pwd -P >| {1};"
    " echo This command did not run: its directory, {0}, is gone.; exit 1; }}; pwd -P >| {1}; "
)
_BLOCKING = (*hook_replies.DECIDING, "UserPromptSubmit")


@dataclass
class BashCall:
    """A call that the gate has let through."""

    id: str
    sets_up: bool
    recorded: str | None = None
    """Its output in a replay, where it does not run."""
    in_subagent: bool = False
    started: bool = False


class CliCommands:
    """
    Attributes:
        inputs: Each Bash call's, as the last hook left it.
        carried: Where an earlier invocation left the shell, until a command has told the CLI.
        on_unstarted: Is told of a call whose command could not be sent.
    """

    def __init__(
        self,
        shell: Shell,
        scratch: Scratch,
        stop_signal: StopSignal,
        is_granted: IsGranted,
        on_unstarted: Callable[[str], object],
        *,
        shell_is_free: bool,
    ) -> None:
        self._shell, self._scratch, self._stop_signal = shell, scratch, stop_signal
        self._is_granted, self._shell_is_free = is_granted, shell_is_free
        self._calls: dict[str, BashCall] = {}
        self._turn, self._holder = asyncio.Lock(), ""
        self._exports = ""
        self.inputs: dict[str, Mapping[str, Any]] = {}
        self.on_unstarted = on_unstarted
        self.carried: str | None = None

    async def expect(self, call: BashCall) -> None:
        """Wait for the call before it, and for the sandbox, while the CLI's timer is not running.

        Raises `OutageError`.
        """
        await self._turn.acquire()
        self._holder = call.id
        try:
            if call.recorded is None:
                with suppress(SandboxError):  # its command will say so
                    await self._shell.ready(set_up=call.sets_up)
        except BaseException:
            self.forget(call.id)
            raise
        self._calls[call.id] = call
        asyncio.get_running_loop().call_later(_STARTS_WITHIN_SECONDS, self._lapse, call)

    def forget(self, call_id: str) -> None:
        """It has ended, or will not run."""
        self._calls.pop(call_id, None)
        self._pass_turn(call_id)

    async def answer(self, relayed: Relayed) -> Answer:
        is_hook = ENDS_A_SHELL_LINE not in relayed.line
        answering = self._hook(relayed) if is_hook else self._shell_line(relayed)
        answer = await self._stop_signal.on_error(answering)
        await self._stop_signal.hold_if_stopping()
        return answer

    def _lapse(self, call: BashCall) -> None:
        if not call.started:
            self._pass_turn(call.id)

    def _pass_turn(self, call_id: str) -> None:
        if self._holder == call_id:
            self._holder = ""
            self._turn.release()

    async def _shell_line(self, relayed: Relayed) -> Answer:
        """With no call waiting to start, it is a skill's inline command."""
        call = next((it for it in reversed(self._calls.values()) if not it.started), None)
        if call:
            call.started = True
        if call and call.recorded is not None:
            return Answer(0, call.recorded.encode(errors="replace"))
        [cwd_file] = shlex.split(relayed.line.rpartition(ENDS_A_SHELL_LINE)[2])
        timeout = _timeout(self.inputs.get(call.id, {}) if call else {}, relayed.env)
        # It ends a little before the CLI's timer does, so that its output gets here in time.
        early = min(timeout / 3, 0.3 + timeout / 50)
        places = map(shlex.quote, (self.carried or relayed.cwd, cwd_file))
        line = _ENTER.format(*places) + self._exports + relayed.line
        command = Command(line=line, seconds=timeout - early, env={}, merged=True, collect=cwd_file)
        try:
            ran = await self._shell.run(
                command,
                set_up=call.sets_up if call else self._shell_is_free,
                call_id=call.id if call else None,
                timed_from_now=True,
            )
        except SandboxError as error:
            return Answer(1, stderr=str(error).encode())
        except OutageError:
            if call:
                self.on_unstarted(call.id)
            raise
        if ran.refusal:
            return Answer(ran.returncode or 1, ran.stdout, ran.stderr + _line(refused(ran.refusal)))
        if ran.collected:
            Path(cwd_file).write_bytes(bytes(self._on_this_disk(ran)))
            if call and not call.in_subagent and ran.returncode is not None:
                self.carried = None
        return Answer(ran.returncode, ran.stdout, ran.stderr)

    def _on_this_disk(self, ran: Ran) -> Path:
        """Where the shell stands. The CLI goes back to the workspace from any other place."""
        with suppress(OSError, ValueError):
            directory = Path(os.path.realpath(os.fsdecode(ran.collected.removesuffix(b"\n"))))
            if _is_shared(directory, self._scratch):
                directory.mkdir(parents=True, exist_ok=True)  # an ignored one is only over there
                return directory
        return Path("/")

    async def _hook(self, relayed: Relayed) -> Answer:
        try:
            event = dict(json.loads(relayed.stdin))
        except (ValueError, TypeError):
            return Answer(2, stderr=b"Only a server that the definition declares is started.")
        env = {name: relayed.env[name] for name in _FOR_HOOKS if name in relayed.env}
        line = f"cd {shlex.quote(self.carried or relayed.cwd)} 2>/dev/null\n{relayed.line}"
        exports = str(self._scratch.temporary / "exports")
        if "CLAUDE_PLUGIN_DATA" in env:
            line = f'[ -d "$CLAUDE_PLUGIN_DATA" ] || mkdir -p "$CLAUDE_PLUGIN_DATA"\n{line}'
        if "CLAUDE_ENV_FILE" in relayed.env:
            env["CLAUDE_ENV_FILE"] = exports
        command = Command(line=line, seconds=math.inf, env=env, collect=exports)
        failed = 2 if event.get("hook_event_name") in _BLOCKING else 1
        try:
            await self._shell.save_first(None)
            ran = await self._shell.run(command, set_up=self._shell_is_free, stdin=relayed.stdin)
        except SandboxError as error:
            return Answer(failed, stderr=str(error).encode())
        if ran.refusal or ran.returncode is None:
            return Answer(failed, stderr=refused(ran.refusal).encode())
        if ran.collected:
            self._exports += os.fsdecode(ran.collected.replace(b"\0", b"") + b"\n")
        answer = Answer(ran.returncode, ran.stdout, ran.stderr)
        return await hook_replies.vetted(event, answer, self._is_granted)


def carried_from(directory: str | None, scratch: Scratch) -> str | None:
    """For a new CLI. A restored session may have been left in another stack's directory."""
    moved = directory and directory != str(scratch.workspace)
    return directory if moved and _is_shared(Path(str(directory)), scratch) else None


def _is_shared(directory: Path, scratch: Scratch) -> bool:
    return any(map(directory.is_relative_to, (scratch.workspace, scratch.memory)))


def _timeout(input: Mapping[str, Any], env: Mapping[str, str]) -> float:
    """When the CLI will kill a command, in seconds."""

    def setting(name: str, usual: int) -> int:
        return int(env[name]) if env.get(name, "").isdigit() else usual

    default = setting("BASH_DEFAULT_TIMEOUT_MS", 120_000)
    longest = max(setting("BASH_MAX_TIMEOUT_MS", 600_000), default)
    asked = input.get("timeout")
    return min(asked if isinstance(asked, int | float) and asked > 0 else default, longest) / 1000


def _line(text: str) -> bytes:
    return f"\n{text}\n".encode(errors="replace")
