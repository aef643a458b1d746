"""A CLI and its SDK client. It can pass from one invocation to the next, frozen in between.

The SDK holds on to the callbacks that it was started with. So each of them looks up who has the
CLI now.
"""

import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Any, cast

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    McpServerStatus,
    ResultMessage,
    SessionKey,
    SessionStoreEntry,
)
from claude_agent_sdk.types import HookEvent
from psutil import Process

from lambdas.runtime.settings import Limits
from lambdas.tenants.prices import billed
from lambdas.turns.transcript.entries import Entry
from lambdas.worker import processes, sdk_internals
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.shell import prefix
from lambdas.worker.shell.cli_commands import CliCommands
from lambdas.worker.shell.prefix import Answer, Relayed
from lambdas.worker.tools import in_process
from lambdas.worker.tools.definition_hooks import with_hooks
from lambdas.worker.tools.hooks import Hook, ToolHooks
from lambdas.worker.tools.reminders import with_reminders
from lambdas.worker.transcript.store import Transcript

_LISTING_SECONDS = 1
_RUNNING_TOTALS = (
    *("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"),
    "costUSD",
)


@dataclass(frozen=True)
class Holder:
    """The parts of an invocation that the CLI calls."""

    options: ClaudeAgentOptions
    hooks: ToolHooks
    transcript: Transcript
    commands: CliCommands
    answer: Callable[[Relayed], Awaitable[Answer]]


class CliProcess:
    """
    Attributes:
        began_with: How many entries the transcript had when it started.
        carried: The shell's directory, while the CLI takes it to be another.
        frozen: It and its servers, between invocations.
    """

    def __init__(
        self, options: ClaudeAgentOptions, history: list[Entry], carried: str | None
    ) -> None:
        self.began_at, self.began_with, self.carried = time.time(), len(history), carried
        self.frozen: set[Process] = set()
        self._holder: Holder | None = None
        self._history = history
        self._unheard: list[tuple[SessionKey, list[SessionStoreEntry]]] = []
        self._reported: tuple[float, dict[str, Any]] = 0, {}
        self._exits: AsyncExitStack | None = None
        options = self._forwarding(options)
        options = with_hooks(
            options, lambda: self._held.hooks, Limits.read().worker_timeout_seconds
        )
        options = with_reminders(options, lambda: self._history, self._directory)
        self.client = ClaudeSDKClient(options)

    async def give_to(self, holder: Holder) -> None:
        self._holder, self._history = holder, holder.transcript.main
        holder.commands.carried = self.carried
        while self._unheard:
            await holder.transcript.append(*self._unheard.pop(0))

    async def start(self, scratch: Scratch) -> None:
        """Unless it is running already."""
        if self._exits is None:
            self._exits = AsyncExitStack()
            relay = prefix.serving(scratch, lambda relayed: self._held.answer(relayed))
            await self._exits.enter_async_context(relay)
            await self._exits.enter_async_context(self.client)

    async def end(self) -> None:
        processes.kill(self.frozen)
        self.frozen.clear()  # the scratch directory has the same set
        if self._exits:
            await self._exits.aclose()

    async def freeze(self, scratch: Scratch, *, has_servers: bool) -> None:
        """The in-process servers end, as they do with any invocation.

        If a server has a file of the workspace open, they all end: it may have more to write.
        """
        if has_servers:
            held = await run_sync(processes.open_files)
            if any(it.startswith(f"{scratch.workspace}/") for it in held):
                await self.end()
                return
        await sdk_internals.close_servers(self.client)
        pid = sdk_internals.pid_of(self.client)
        scratch.frozen = self.frozen = await run_sync(
            processes.freeze, pid, scratch.mark_of_the_cli
        )

    def release(self) -> None:
        """Let go of the invocation, and so of the credentials that it holds."""
        self.carried, self._holder, self._history = self._directory(), None, []

    async def reopen(self, options: ClaudeAgentOptions) -> bool:
        """False if the in-process servers of `options` are not those that the CLI knows."""
        return await sdk_internals.reopen_servers(self.client, in_process.servers_in(options))

    async def thaw(self) -> bool:
        """False unless it answers, with all of its servers connected."""
        processes.thaw(self.frozen)
        if connected := all(it["status"] == "connected" for it in await self.servers()):
            self.frozen = set()
        return connected

    async def connected(self) -> None:
        """Wait for the servers. The CLI never shows an in-process one as pending."""
        while any(it["status"] == "pending" for it in await self.servers()):
            await anyio.sleep(0.02)
        with anyio.move_on_after(_LISTING_SECONDS):
            while not sdk_internals.has_listed_tools(self.client):
                await anyio.sleep(0.005)

    async def servers(self) -> list[McpServerStatus]:
        return (await self.client.get_mcp_status())["mcpServers"]

    async def spent_usd(self) -> float:
        """Since its last result."""
        return round(await sdk_internals.spent_usd(self.client) - billed(*self._reported), 9)

    def own_share(self, result: ResultMessage) -> ResultMessage:
        """The CLI's totals run on from one turn to the next."""
        usd, by_model = self._reported
        self._reported = total, totals = (
            result.total_cost_usd or usd,
            result.model_usage or by_model,
        )
        shares: Any = {
            model: {**it, **{n: it[n] - by_model.get(model, {}).get(n, 0) for n in _RUNNING_TOTALS}}
            for model, it in cast("dict[str, Any]", totals).items()
        }
        return replace(result, total_cost_usd=total - usd, model_usage=shares)

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        """With `load`, this is the `SessionStore` that the SDK is given."""
        if self._holder:
            await self._holder.transcript.append(key, entries)
        else:
            self._unheard.append((key, entries))

    async def load(self, key: SessionKey) -> None:
        """The CLI's directory has the transcripts already, so the SDK has nothing to add."""

    @property
    def _held(self) -> Holder:
        if self._holder is None:
            raise RuntimeError("No invocation has this CLI.")
        return self._holder

    def _directory(self) -> str | None:
        return self._holder.commands.carried if self._holder else self.carried

    def _forwarding(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        """A factory makes its hooks anew for each invocation."""

        def hook(event: HookEvent, matcher: int, number: int) -> Hook:
            return lambda *it: (self._held.options.hooks or {})[event][matcher].hooks[number](*it)

        def on_stderr(line: str) -> None:
            if self._holder and self._holder.options.stderr:
                self._holder.options.stderr(line)

        hooks = {
            event: [
                replace(each, hooks=[hook(event, place, it) for it in range(len(each.hooks))])
                for place, each in enumerate(matchers)
            ]
            for event, matchers in (options.hooks or {}).items()
        }
        stderr = on_stderr if options.stderr else None
        return replace(options, hooks=hooks, stderr=stderr, session_store=cast(Any, self))
