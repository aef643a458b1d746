"""An agent: the SDK's options, and what Baton adds to them."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring.context import Context
from lambdas.files import ignoring

# A name is used in routes, in keys and in a comma-separated list.
_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"

Predicate = Callable[[dict[str, Any]], object]


class DefinitionError(Exception):
    """A mistake in an agent's definition. The message says how to fix it."""


@dataclass(frozen=True)
class Workspace:
    """How an agent's working directory is set up and saved."""

    ignore: Sequence[str] = ()
    """Patterns in `.gitignore` syntax. What matches is neither saved nor counted."""
    prepare: Callable[[Context], object] | None = None
    """Runs in each invocation, after the files are restored and before the CLI starts.

    It may be async. What it writes is saved. It runs in the worker, so it must give the
    workspace's own code to `context.shell`, or leave that to `Sandbox.setup`.
    """

    def __post_init__(self) -> None:
        is_list = isinstance(self.ignore, Sequence) and not isinstance(self.ignore, str)
        if not (is_list and all(isinstance(each, str) for each in self.ignore)):
            raise DefinitionError("ignore must be a list of patterns, such as ['node_modules/'].")
        if not (self.prepare is None or callable(self.prepare)):
            raise DefinitionError(f"prepare must be a function, not {kind(self.prepare)}.")
        try:
            ignoring.matcher(self.ignore)
        except ValueError as error:
            raise DefinitionError(f"ignore: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Sandbox:
    """Where an agent's commands run: a function that holds one session's files and nothing else."""

    internet: bool = False
    """With it, a command can send the session's files anywhere."""
    setup: str | None = None
    """A command, such as `npm ci`, that runs before the first on each new disk.

    It can run the workspace's code. So unless Bash runs freely, it waits for an approved call.
    """
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Variables for every command, which the model can read."""

    def __post_init__(self) -> None:
        if not isinstance(self.internet, bool):
            raise DefinitionError(f"internet must be True or False, not {kind(self.internet)}.")
        if not (self.setup is None or (isinstance(self.setup, str) and "\0" not in self.setup)):
            raise DefinitionError(
                f"setup must be a command such as 'npm ci', not {kind(self.setup)}."
            )
        if not isinstance(self.env, Mapping):
            raise DefinitionError(f"env must be a mapping, not {kind(self.env)}.")
        for name, value in self.env.items():
            if not (isinstance(name, str) and re.fullmatch(r"[^=\0]+", name)):
                raise DefinitionError(f"env: {name!r} cannot name a variable.")
            if not isinstance(value, str) or "\0" in value:
                raise DefinitionError(f"env[{name!r}] must be a text with no NUL in it.")


DEFAULT_SANDBOX = Sandbox()


@dataclass(frozen=True)
class Agent:
    options: ClaudeAgentOptions
    """The prompt, model, tools, MCP servers, subagents, skills, hooks and output schema."""
    needs_approval: Collection[str] | Mapping[str, bool | Predicate] = ()
    """The tools whose calls wait for a person: full names, or patterns such as `mcp__shop__*`.

    A name may map to a predicate of the call's input, which may be async. A false answer lets the
    call run. A true one, or an exception, makes it wait.
    """
    approvers: Literal["anyone", "operator"] = "anyone"
    """Who may decide a waiting call: any caller of the tenant, or only an operator."""
    memory: Literal["user", "tenant"] | None = None
    """Whose sessions with this agent share a memory."""
    workspace: Workspace = field(default_factory=Workspace)
    """What is left out of the saved files, and how they are prepared."""
    sandbox: Sandbox = DEFAULT_SANDBOX
    """What its commands are given."""
    cache_lifetime: Literal["5m", "1h"] = "1h"
    """How long the model keeps a conversation in its prompt cache after each request.

    Writing for an hour costs 2 times the price of input, and for five minutes 1.25 times. So "5m"
    is cheaper for an agent whose sessions almost never pause for between 5 and 60 minutes.
    """

    def __post_init__(self) -> None:
        if not isinstance(self.options, ClaudeAgentOptions):
            raise DefinitionError(f"options must be ClaudeAgentOptions, not {kind(self.options)}.")
        if not isinstance(self.workspace, Workspace):
            raise DefinitionError(f"workspace must be a Workspace, not {kind(self.workspace)}.")
        if not isinstance(self.sandbox, Sandbox):
            raise DefinitionError(f"sandbox must be a Sandbox, not {kind(self.sandbox)}.")
        if self.approvers not in ("anyone", "operator"):
            raise DefinitionError(f"approvers is 'anyone' or 'operator', not {self.approvers!r}.")
        if self.memory not in ("user", "tenant", None):
            raise DefinitionError(f"memory is 'user', 'tenant' or None, not {self.memory!r}.")
        if self.cache_lifetime not in ("5m", "1h"):
            raise DefinitionError(f"cache_lifetime is '5m' or '1h', not {self.cache_lifetime!r}.")
        if not isinstance(listed := self.needs_approval, Collection):
            raise DefinitionError(f"needs_approval must be a set or a mapping, not {kind(listed)}.")
        for name, when in self._approval_items():
            if not isinstance(name, str):
                raise DefinitionError(f"needs_approval takes tools' names, not {kind(name)}.")
            if not (isinstance(when, bool) or callable(when)):
                raise DefinitionError(f"needs_approval[{name!r}] must be True or a predicate.")

    @property
    def gates(self) -> dict[str, Literal[True] | Predicate]:
        """`needs_approval` as a mapping, without the names that map to False."""
        return {name: when for name, when in self._approval_items() if when is not False}

    def _approval_items(self) -> list[tuple[str, bool | Predicate]]:
        listed = self.needs_approval
        if isinstance(listed, Mapping):
            return list(listed.items())
        # A string is a collection too, of letters that name no tool.
        return [(name, True) for name in ([listed] if isinstance(listed, str) else listed)]


Factory = Callable[[Context], Agent | Awaitable[Agent]]


def require_entries(entries: object, where: str, what: str, *also: type) -> None:
    """Raise unless `entries` maps names to agents, factories or instances of `also`."""
    if not isinstance(entries, Mapping) or not entries:
        raise DefinitionError(f"{where} must map at least one name to an Agent or a factory.")
    for name, entry in entries.items():
        if not (isinstance(name, str) and re.fullmatch(_NAME, name)):
            raise DefinitionError(
                f"{name!r} cannot name {what}. Use up to 64 letters, digits, '-', '_' and '.'."
            )
        if not (isinstance(entry, (Agent, *also)) or callable(entry)):
            wanted = "an Agent or a function that returns one"
            raise DefinitionError(f"{where}[{name!r}] must be {wanted}, not {kind(entry)}.")


def kind(value: object) -> str:
    return type(value).__name__
