"""Gets an invocation its CLI: the kept one if that is as good as new, or else a new one."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import ClaudeAgentOptions

from lambdas.runtime.telemetry import logger
from lambdas.turns.transcript.entries import Entry
from lambdas.worker.agent.hosted import HostedAgent, agent_failed
from lambdas.worker.cli import directory, kept
from lambdas.worker.cli.options import safe_options
from lambdas.worker.cli.process import CliProcess, Holder
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Files
from lambdas.worker.shell.cli_commands import carried_from
from lambdas.worker.transcript import remembered, resuming
from store_adapter import InvalidInputError
from store_adapter.session import for_session

_WAKING_SECONDS = 2

Fit = Callable[[ClaudeAgentOptions], ClaudeAgentOptions]


@dataclass(kw_only=True)
class Launch:
    """Call `prepare`, restore the files, and then ask for the `process`.

    Attributes:
        history: The main transcript. It grows with the turn.
        credentials: A digest of those that the agent's factory has read.
        withholds: The CLI was not given some content, which the model's endpoint had refused.
    """

    agent: HostedAgent
    version: str | None
    session_id: str
    scratch: Scratch
    history: list[Entry]
    subagents: Callable[[], Awaitable[dict[str, list[Entry]]]]
    files: Files
    memory: bool
    credentials: str
    may_keep: bool
    withholds: bool = False

    def __post_init__(self) -> None:
        self.may_keep &= kept.suits(self.agent, self.scratch)
        self.options = ClaudeAgentOptions()
        self._digest: str | None = None
        self._kept: kept.Kept | None = None

    @property
    def needs_files(self) -> bool:
        """A kept CLI is compared with them. A new one can boot while they are restored."""
        return self._kept is not None

    async def prepare(self, fit: Fit = lambda options: options) -> None:
        """`fit` adds what is particular to this invocation."""
        try:
            await run_sync(self._make_options, fit)
        except (InvalidInputError, OSError, ValueError) as error:
            raise agent_failed("The agent's options cannot be used", error) from error
        self._kept = await kept.take(self._digest, self.history)
        if not self._kept:
            await self._write_transcripts()

    async def process(self, holder: Holder | None) -> CliProcess:
        """A new one has yet to be started."""
        if candidate := self._kept:
            self._kept = None
            if await self._woken(candidate):
                logger.info("The kept CLI goes on")
                if holder:
                    await candidate.process.give_to(holder)
                return candidate.process
            logger.info("The kept CLI is ended", woken=False)
            await candidate.process.end()
            await self._write_transcripts()
        carried = carried_from(remembered.shell_directory(self.history), self.scratch)
        process = CliProcess(self.options, self.history, carried)
        if holder:
            await process.give_to(holder)
        return process

    async def aclose(self) -> None:
        """The turn may have been stopped before it needed a CLI."""
        if self._kept:
            await self._kept.process.end()

    def keep(self, frozen: CliProcess) -> None:
        kept.keep(frozen, str(self._digest), self.history, self.files.listings)

    def _make_options(self, fit: Fit) -> None:
        scratch = self.scratch
        options = fit(safe_options(self.agent, scratch, memory=self.memory))
        resume = any(it.get("type") in ("user", "assistant") for it in self.history)
        self.options = replace(
            for_session(options, self.session_id, resume=resume),
            env=options.env | directory.environment(scratch, options.env),
            permission_mode="plan" if remembered.is_planning(self.history) else "default",
        )
        if self.may_keep:
            more = self.session_id, self.version, self.credentials
            self._digest = kept.digest(self.options, self.agent.plugins, *more)

    async def _write_transcripts(self) -> None:
        if self.options.resume:
            workspace = str(self.scratch.workspace)
            main, self.withholds = resuming.main_transcript(self.history, workspace, self.version)
            stored = (await self.subagents()).items()
            subagents = {name: resuming.without_unsigned(entries) for name, entries in stored}
            write = partial(directory.write_transcripts, self.scratch, self.session_id)
            await run_sync(write, main, subagents)

    async def _woken(self, candidate: kept.Kept) -> bool:
        process, scratch = candidate.process, self.scratch
        standing = remembered.shell_directory(self.history) or scratch.workspace
        if candidate.files != self.files.listings or not (
            process.carried or Path(standing).is_dir()
        ):
            return False
        if self.agent.remote and not scratch.is_intact:  # a server may have been using what went
            return False
        with suppress(Exception), anyio.move_on_after(_WAKING_SECONDS):  # the SDK raises bare ones
            if await process.reopen(self.options):
                await run_sync(scratch.take_back)
                return await process.thaw()
        return False
