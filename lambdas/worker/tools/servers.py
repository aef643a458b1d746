"""Watches the MCP servers that run outside the worker, which only the running CLI can see."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk.types import McpServerStatus

from lambdas.authoring import names
from lambdas.runtime.telemetry import logger
from lambdas.turns.transcript.entries import Entry, calls_in, results_in
from lambdas.worker import processes
from lambdas.worker.tools.renewal import TokenRenewal

_CONNECTING_SECONDS = 5
_RESTARTED = (
    "The host has restarted these MCP servers since your earlier calls to them: {}. Whatever they"
    " kept in memory, such as an open page or a basket, is gone. Set it up again if you need it."
)


class ServerMonitor:
    """
    Attributes:
        remote: The prefixes of those servers' tools.
        statuses: Asks the CLI.
        verify: Raises unless the agent's gates match the servers' tools.
        changed: The workspace's files that have changed since a server was last called.
    """

    def __init__(
        self,
        remote: list[str],
        statuses: Callable[[], Awaitable[list[McpServerStatus]]],
        verify: Callable[[list[McpServerStatus]], None],
        warn: Callable[[str, str], None],
        renewal: TokenRenewal,
        workspace: Path,
    ) -> None:
        self.renewal, self._workspace = renewal, workspace
        self.changed: set[str] = set()
        self._remote, self._statuses, self._verify, self._warn = remote, statuses, verify, warn
        self._verified: set[str] = set()
        self._used_earlier: set[str] = set()

    def note_start(self, before: list[Entry], since: list[Entry]) -> None:
        """The history on each side of the servers' start. The first call after it was told."""
        if self._remote and not results_in(since):
            calls = calls_in(before)
            self._used_earlier = {calls[it]["name"] for it in calls.keys() & results_in(before)}

    def warn_of_unconnected(self, servers: Iterable[Mapping[str, Any]]) -> None:
        for name, status in ((each["name"], each["status"]) for each in servers):
            if status != "connected":
                logger.error("An MCP server is not connected", server=name, status=status)
                why = "it refused its credentials" if status == "needs-auth" else status
                warning = f"The MCP server {name!r} is not connected ({why})."
                self._warn("mcp_server_unavailable", warning)

    async def recover_from_refresh(self) -> None:
        """The CLI gives up on a server whose token was ended while it was connecting."""
        waiting = self.renewal.servers
        with anyio.move_on_after(_CONNECTING_SECONDS):
            while waiting:
                statuses = {each["name"]: each["status"] for each in await self._statuses()}
                for name in [it for it in waiting if statuses.get(it) != "pending"]:
                    waiting.remove(name)
                    if statuses.get(name) != "connected":
                        await self.renewal.renew(name)
                await anyio.sleep(0.02 if waiting else 0)

    async def check(self) -> None:
        """Warn of each server that is down, and check the gates against the others' tools."""
        if self._remote:
            self.warn_of_unconnected(servers := await self._statuses())
            self._verify(servers)

    async def verify_before(self, tool: str) -> None:
        """A server may have connected after the last check."""
        prefixes = {prefix for prefix in self._remote if tool.startswith(prefix)}
        if not prefixes <= self._verified:
            self._verify(await self._statuses())
            self._verified |= prefixes

    async def reopen_files(self, tool: str) -> None:
        """A command's changes replace files, and what a server wrote to the old one would be lost.

        Nothing says which server a process belongs to, so all of those on stdio start again.
        """
        if self.changed and tool.startswith(tuple(self._remote)):
            replaced = {f"{self._workspace / it} (deleted)" for it in self.changed}
            self.changed = set()
            if replaced & await run_sync(processes.open_files):
                for server in await self._statuses():
                    if dict(server).get("transport") == "stdio":
                        await self.renewal.restart(server["name"])

    async def restart_notice(self) -> str | None:
        """Tells the model, once for each restart, which of the servers that it used are new."""
        used = self._used_earlier | set(map(names.full_name, self.renewal.reconnected))
        self._used_earlier, self.renewal.reconnected = set(), set()
        restarted = [
            server["name"]
            for server in (await self._statuses() if used else ())
            if dict(server).get("transport") == "stdio"
            and any(tool.startswith(names.full_name(server["name"])) for tool in used)
        ]
        return _RESTARTED.format(", ".join(restarted)) if restarted else None
