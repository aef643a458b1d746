"""The session's agent: loading its definition, and what the definition asks of each call."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import anyio
from claude_agent_sdk import McpServerStatus

from lambdas.authoring import (
    Agent,
    Context,
    DefinitionError,
    SandboxError,
    SecretNotFoundError,
    names,
    plugins,
)
from lambdas.authoring.agent import Factory
from lambdas.authoring.loading import Definition, call_with, every_version, load_definition, made
from lambdas.authoring.permissions import Permissions, servers_of
from lambdas.runtime.settings import Host, Sandboxes, split
from lambdas.runtime.telemetry import logger
from lambdas.turns.models import CLIENT_SERVER, ClientTool, Turn
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import MemoryScope
from lambdas.worker.outcome import TurnError, turn_error_in
from lambdas.worker.shell.session import Shell
from lambdas.worker.tools.confinement import Confinement
from lambdas.worker.tools.gate import Gate
from lambdas.worker.tools.in_process import type_and_place
from store_adapter import InvalidInputError

FACTORY_SECONDS = 60


@cache
def definition() -> Definition:
    try:
        return load_definition(Host.read().agent_module)
    except Exception as error:
        raise agent_failed("The definition did not load", error) from error


def entry_for(name: str, version: str | None) -> Agent | Factory:
    if name not in (agents := definition().agents):
        message = f"This session's agent, {name!r}, is no longer in the definition."
        raise TurnError("agent_not_found", message)
    if version not in (versions := every_version(agents[name])):
        known = ", ".join(filter(None, versions)) or "none"
        message = f"The agent {name!r} has no version {version!r}. Its versions are: {known}."
        raise TurnError("agent_not_found", message)
    return versions[version]


def agent_failed(what: str, error: Exception) -> TurnError:
    if known := turn_error_in(error):
        return known
    ours = isinstance(
        error, DefinitionError | SandboxError | SecretNotFoundError | InvalidInputError
    )
    cause = str(error) if ours else f"{type_and_place(error)}."
    logger.error(what, error=cause)
    return TurnError("agent_failed", f"{what}: {cause}")


@dataclass(frozen=True)
class HostedAgent:
    """An agent, as made for one invocation.

    Attributes:
        schemas: Of the in-process tools, by their full names.
        remote: The prefixes of the other servers' tools, which only the running CLI can list.
    """

    agent: Agent
    client_tools: list[ClientTool]
    schemas: names.Schemas
    remote: list[str]
    permissions: Permissions

    @classmethod
    async def make(
        cls, context: Context, version: str | None, client_tools: list[ClientTool], seconds: float
    ) -> "HostedAgent":
        entry = entry_for(context.agent, version)
        try:
            with anyio.move_on_after(patience := min(seconds, FACTORY_SECONDS)) as timer:
                agent = await made(entry, context)
            if timer.cancelled_caught:
                raise DefinitionError(f"Its factory did not return in {patience:.0f} seconds.")
            schemas, remote = await names.own_tools(agent.options)
            names.require_real(agent, schemas, remote)
            if client_tools and CLIENT_SERVER in servers_of(agent.options):
                raise DefinitionError(f"With client tools, no server may be {CLIENT_SERVER!r}.")
            permissions = Permissions(agent, split(Host.read().allowed_tools))
            hosted = cls(agent, client_tools, schemas, remote, permissions)
            _ = hosted.has_hooks  # reads the agent's plugins, which may be faulty
        except Exception as error:
            raise agent_failed(f"The agent {context.agent!r} could not be made", error) from error
        return hosted

    def gate(
        self, turn: Turn, scratch: Scratch, is_remembered: Callable[[str], Awaitable[bool]]
    ) -> Gate:
        confinement = Confinement(
            self.permissions,
            writable=[
                scratch.workspace,
                scratch.memory,
                scratch.plans,
                scratch.config / "agent-memory",
            ],
            readable=[scratch.plugins, scratch.temporary],
            protected=[f"{scratch.root}/*", "/proc/*", "/tmp/baton-claude-*"],
            plugins=self.plugins,
        )
        return Gate(turn, self.permissions, confinement, bool(self.client_tools), is_remembered)

    def memory_for(self, user: str | None) -> MemoryScope:
        """Sessions that name no user may be different people's, so they share nothing."""
        return None if self.agent.memory == "user" and user is None else self.agent.memory

    @property
    def plugins(self) -> list[Path]:
        return [Path(each["path"]) for each in self.agent.options.plugins]

    @cached_property
    def has_hooks(self) -> bool:
        """A hook may read and write the workspace at any time, with no tool call."""
        return self.has_command_hooks or bool(self.agent.options.hooks)

    @cached_property
    def has_command_hooks(self) -> bool:
        return "hooks" in self.permissions.settings or any(map(plugins.has_hooks, self.plugins))

    @property
    def structured(self) -> bool:
        return self.agent.options.output_format is not None

    @property
    def shows_reasoning(self) -> bool:
        """Otherwise the CLI asks the model only for progress notes."""
        return dict(self.agent.options.thinking or {}).get("display") == "summarized"

    def open(self, shell: Shell) -> None:
        shell.open(self.agent, own_code_sets_up=self.permissions.own_code_sets_up)

    @property
    def has_sandbox(self) -> bool:
        return bool(Sandboxes.read().function(internet=self.agent.sandbox.internet))

    async def prepare(self, context: Context, seconds: float) -> None:
        """Run the workspace's `prepare`, if it has one."""
        try:
            with anyio.move_on_after(seconds) as timer:
                if prepare := self.agent.workspace.prepare:
                    await call_with(prepare, context)
            if timer.cancelled_caught:
                raise DefinitionError(f"prepare did not return in {seconds:.0f} seconds.")
        except Exception as error:
            raise agent_failed("The workspace could not be prepared", error) from error

    def verify(self, servers: list[McpServerStatus]) -> None:
        """Check the gates against the tools of the servers that have connected."""
        up = [each for each in servers if each["status"] == "connected"]
        listed = (names.full_name(s["name"], t["name"]) for s in up for t in s.get("tools", []))
        tools = {*self.schemas, *listed}
        unknown = [names.full_name(each["name"]) for each in servers if each not in up]
        try:
            names.require_real(self.agent, tools, unknown)
        except DefinitionError as error:
            raise agent_failed("The agent's gates are unsound", error) from error
