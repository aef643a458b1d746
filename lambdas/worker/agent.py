"""The session's agent: loading its definition, and what the definition asks of each call."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import anyio
from claude_agent_sdk import McpServerStatus

from lambdas.authoring import Agent, Context, DefinitionError, SecretNotFoundError, names, plugins
from lambdas.authoring.agent import Factory, Predicate
from lambdas.authoring.loading import Definition, call_with, every_version, load_definition, made
from lambdas.authoring.permissions import Permissions
from lambdas.runtime.settings import Host, split
from lambdas.runtime.telemetry import logger
from lambdas.tenants.connections import (
    NotConnectedError,
    ProviderRefusedError,
    ProviderUnavailableError,
)
from lambdas.turns.models import CLIENT_SERVER, QUESTION_TOOL, ClientTool
from lambdas.worker.outcome import OutageError, TurnError
from lambdas.worker.tools.gate import Attempt, Need
from lambdas.worker.tools.in_process import type_and_place
from store_adapter import InvalidInputError, StoreUnavailableError

if TYPE_CHECKING:
    from lambdas.worker.state import InvocationState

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


def turn_error_in(error: BaseException | None) -> TurnError | None:
    """What it means for the turn if `Context` raised `error`, or the error that caused it."""
    match error:
        case StoreUnavailableError():
            return OutageError("secret_unavailable", str(error))
        case ProviderUnavailableError():
            return OutageError("provider_unavailable", str(error))
        case NotConnectedError():
            return TurnError("not_connected", str(error))
        case ProviderRefusedError():
            return TurnError("agent_failed", str(error))
        case BaseExceptionGroup():
            return next(filter(None, map(turn_error_in, error.exceptions)), None)
    return turn_error_in(error.__cause__) if error else None


def agent_failed(what: str, error: Exception) -> TurnError:
    if known := turn_error_in(error):
        return known
    ours = isinstance(error, DefinitionError | SecretNotFoundError | InvalidInputError)
    cause = str(error) if ours else f"{type_and_place(error)}."
    logger.error(what, error=cause)
    return TurnError("agent_failed", f"{what}: {cause}")


@dataclass(frozen=True)
class HostedAgent:
    """An agent, as made for one invocation.

    Attributes:
        schemas: Of the in-process tools, by their full names.
        remote: The prefixes of the other servers' tools, which only the running CLI can list.
        waived: The tools that `baton serve --allow-tool` names.
    """

    agent: Agent
    client_tools: list[ClientTool]
    schemas: names.Schemas
    remote: list[str]
    waived: list[str]
    replaying: bool = False

    @classmethod
    async def make(cls, state: "InvocationState", seconds: float) -> Self:
        context, client_tools = state.context, state.client_tools
        entry = entry_for(context.agent, state.version)
        try:
            with anyio.move_on_after(patience := min(seconds, FACTORY_SECONDS)) as timer:
                agent = await made(entry, context)
            if timer.cancelled_caught:
                raise DefinitionError(f"Its factory did not return in {patience:.0f} seconds.")
            schemas, remote = await names.own_tools(agent.options)
            names.require_real(agent, schemas, remote)
            if state.replay:
                agent = await state.replay.offline(agent)
                schemas, remote = await names.own_tools(agent.options)
            servers = agent.options.mcp_servers
            if client_tools and (not isinstance(servers, dict) or CLIENT_SERVER in servers):
                raise DefinitionError(
                    f"Client tools need mcp_servers to be a dict with no {CLIENT_SERVER!r} in it."
                )
            waived = split(Host.read().allowed_tools)
            hosted = cls(agent, client_tools, schemas, remote, waived, context.replaying)
            _ = hosted.has_hooks  # reads the agent's settings and plugins, which may be faulty
        except Exception as error:
            raise agent_failed(f"The agent {context.agent!r} could not be made", error) from error
        return hosted

    @cached_property
    def permissions(self) -> Permissions:
        return Permissions(self.agent, self.waived, replaying=self.replaying)

    @property
    def plugins(self) -> list[Path]:
        return [Path(each["path"]) for each in self.agent.options.plugins]

    @cached_property
    def has_hooks(self) -> bool:
        """A hook may read and write the workspace at any time, with no tool call."""
        in_plugins = any(map(plugins.has_hooks, self.plugins))
        return bool("hooks" in self.permissions.settings or in_plugins or self.agent.options.hooks)

    @property
    def structured(self) -> bool:
        return self.agent.options.output_format is not None

    @property
    def shows_reasoning(self) -> bool:
        """Otherwise the CLI asks the model only for progress notes."""
        return dict(self.agent.options.thinking or {}).get("display") == "summarized"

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

    async def need(self, call: Attempt, *, remembered: bool, flagged: bool = False) -> Need:
        """A call is `flagged` when one of the definition's own hooks has deferred it."""
        if call.name == QUESTION_TOOL:
            return "question"
        if self.client_tools and call.name.startswith(names.full_name(CLIENT_SERVER)):
            return "client_tool"
        if remembered:
            return "waived"
        gates: list[Any] = [True] if flagged else self.permissions.gates_on(call.name)
        for gate in gates:
            if gate is True or await _requires_approval(gate, call):
                return "approval"
        return "waived" if gates else "nothing"

    def verify(self, servers: list[McpServerStatus]) -> None:
        """Check the gates against the tools of the servers that have connected."""
        if self.replaying:  # nothing waits, and a stand-in may lack a gated tool
            return
        up = [each for each in servers if each["status"] == "connected"]
        listed = (names.full_name(s["name"], t["name"]) for s in up for t in s.get("tools", []))
        tools = {*self.schemas, *listed}
        unknown = [names.full_name(each["name"]) for each in servers if each not in up]
        try:
            names.require_real(self.agent, tools, unknown)
        except DefinitionError as error:
            raise agent_failed("The agent's gates are unsound", error) from error


async def _requires_approval(predicate: Predicate, call: Attempt) -> bool:
    try:
        answer = predicate(deepcopy(call.input))
        return bool(await answer if inspect.isawaitable(answer) else answer)
    except Exception as error:
        logger.error(
            "A needs_approval predicate raised, so its call waits", error=type_and_place(error)
        )
        return True
