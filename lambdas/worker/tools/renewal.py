"""Keeps the tokens that a factory was given in step with the user's connections.

Another session may refresh one at any time, and some providers then end the old access token.
"""

import asyncio
import shlex
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring.names import full_name
from lambdas.runtime.telemetry import logger
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.shell import prefix
from lambdas.worker.shell.prefix import Answer, Relayed
from lambdas.worker.tools import token_places
from lambdas.worker.tools.token_places import Config

Answerer = Callable[[Relayed], Awaitable[Answer]]

_RESOURCE_TOOLS = ("ListMcpResourcesTool", "ReadMcpResourceTool")
_RUNNING_CALLS_SECONDS = 30


class UserTokens(Protocol):
    tokens: dict[str, str]
    asked_by_tools: set[str]

    def token(self, name: str) -> str: ...


@dataclass
class _Server:
    """One whose tokens can be replaced. `given` are those that it has, by connection."""

    config: Config
    given: dict[str, str]
    renewing: asyncio.Lock = field(default_factory=asyncio.Lock)


class TokenRenewal:
    """Make it once the factory has returned.

    Attributes:
        reconnect: Has the CLI connect to the named server anew.
        reconnected: The servers that it has done so to, for whoever tells the model.
        running: The tools that have a call under way.
    """

    def __init__(
        self,
        user: UserTokens,
        scratch: Scratch,
        reconnect: Callable[[str], Awaitable[None]],
        running: Callable[[], list[str]],
    ) -> None:
        self._user, self._scratch = user, scratch
        self._reconnect, self._running = reconnect, running
        self.reconnected: set[str] = set()
        self._original = dict(user.tokens)
        self._configs: dict[str, Config] = {}
        self._by_name: dict[str, _Server] = {}
        self._by_line: dict[str, _Server] = {}

    def fitted(self, options: ClaudeAgentOptions) -> ClaudeAgentOptions:
        """`options`, in which each server that has a token asks for the newest as it connects."""
        if not (self._original and isinstance(options.mcp_servers, dict)):
            return options
        self._configs = dict(options.mcp_servers)
        servers = self._asking(self._configs, self._by_name)
        subagents = dict(options.agents or {})
        for name, subagent in subagents.items():
            if own := subagent.mcpServers:  # the CLI cannot be told to reconnect these
                own = [self._asking(it, {}) if isinstance(it, dict) else it for it in own]
                subagents[name] = replace(subagent, mcpServers=own)
        return replace(options, mcp_servers=servers, agents=subagents or options.agents)

    def answering(self, otherwise: Answerer) -> Answerer:
        """Servers ask by way of the shell's relay, with a line that no command can have."""

        async def answer(relayed: Relayed) -> Answer:
            if (server := self._by_line.get(relayed.line)) is None:
                return await otherwise(relayed)
            server.given = await self._newest(server.given) or server.given
            newer = {self._original[name]: token for name, token in server.given.items()}
            return Answer(0, token_places.answer(server.config, newer).encode())

        return answer

    async def renew_for(self, tool: str) -> bool:
        """Give the tool's server the newest tokens. False if that takes a new run of the factory.

        Waiting for a 401 is not enough: many servers pass the token on, and report a tool's error.
        """
        for name, config in self._configs.items():
            if tool.startswith(full_name(name)) or tool in _RESOURCE_TOOLS:
                if name in self._by_name and not await self.renew(name):
                    return False
                if await self._newest(held := self._out_of_reach(config)) != held:
                    return False
        return True

    @property
    def servers(self) -> set[str]:
        """The main agent's servers that `renew` can help."""
        return set(self._by_name)

    async def renew(self, name: str) -> bool:
        """Reconnect the server if it has an old token. False if it may still have one."""
        async with (server := self._by_name[name]).renewing:
            if (newest := await self._newest(server.given)) == server.given:
                return True
            return bool(newest) and await self.restart(name)

    async def restart(self, name: str) -> bool:
        if await self._is_idle(name):
            with suppress(Exception):  # the SDK raises bare ones
                await self._reconnect(name)
                self.reconnected.add(name)
                return True
        return False

    def _out_of_reach(self, config: Config) -> dict[str, str]:
        """A token that is nowhere to be seen may be encoded, or in a tool's closure."""
        seen = {name for server in self._by_line.values() for name in server.given}
        if config.get("type") == "sdk":
            seen |= self._user.asked_by_tools
        return {
            name: token
            for name, token in self._original.items()
            if not token_places.can_renew(config, token)
            and (name not in seen or token_places.holds(config, token))
        }

    def _asking(self, configs: Mapping[str, Any], by_name: dict[str, _Server]) -> dict[str, Any]:
        fitted = dict(configs)
        for name, config in configs.items():
            tokens = self._original.items()
            if given := {of: it for of, it in tokens if token_places.can_renew(config, it)}:
                line = f"{self._scratch.key}-{len(self._by_line)}"  # as a kept CLI has it
                by_name[name] = self._by_line[line] = _Server(config, given)
                command = shlex.join([str(prefix.program(self._scratch)), line])
                fitted[name] = token_places.asking(config, f"{command} </dev/null")
        return fitted

    async def _newest(self, held: Mapping[str, str]) -> dict[str, str] | None:
        """None if one cannot be had. What follows from that is for the factory to say."""
        try:
            return {name: await run_sync(self._user.token, name) for name in held}
        except Exception as error:
            logger.warning("A token could not be renewed", cause=type(error).__name__)
            return None

    async def _is_idle(self, server: str) -> bool:
        """Reconnecting would cut off the server's other calls."""
        with anyio.move_on_after(_RUNNING_CALLS_SECONDS) as timer:
            while any(tool.startswith(full_name(server)) for tool in self._running()):
                await anyio.sleep(0.05)
        return not timer.cancelled_caught
