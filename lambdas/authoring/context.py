"""What a factory and a tool know about the current turn and the current call."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any, NamedTuple

from anyio.to_thread import run_sync

from lambdas.tenants.connections import NotConnectedError
from lambdas.turns.jobs import MAX_TIMEOUT_SECONDS

_SECOND = timedelta(seconds=1)
_LONGEST_WAIT = MAX_TIMEOUT_SECONDS * _SECOND
# What `Call.wait` returns. The worker holds it back, so only a subagent's model ever reads it.
WAIT_RESULT = (
    "This call started a job that has not finished, and a subagent cannot wait for it. Report that,"
    " so that the main agent can make the same call and wait."
)


class SecretNotFoundError(LookupError):
    """Neither the tenant nor the deployment has a secret of that name."""


class SandboxError(Exception):
    """A command could not run, its outcome is unknown, or its files could not be saved."""


async def _no_sandbox(_command: str, _timeout: float) -> CompletedProcess[str]:
    raise SandboxError("This context has no sandbox. In a test, give it `run_command`.")


def required(name: str, secret: str | None) -> str:
    if secret is None:
        raise SecretNotFoundError(
            f"Neither this tenant nor the deployment has a secret named {name!r}."
        )
    return secret


@dataclass(frozen=True, kw_only=True)
class Context:
    """Describes one turn. It comes from the API's caller, and the model cannot change it."""

    tenant: str
    """The name of the tenant that owns the session."""
    user: str | None
    """The session's user: the token's `sub` under JWT auth, or what an IAM caller named."""
    posted_by: str | None = None
    """Who posted the turn. A session with members has no `user`, so its tools act for this one."""
    agent: str
    """This agent's name in `AGENTS`."""
    metadata: Mapping[str, Any]
    """The session's metadata. Under JWT auth the user writes it, so do not trust it."""
    session_id: str
    turn_id: str
    workspace: Path
    """The working directory. Its files are in place for tools, but not yet for a factory."""
    memory_dir: Path
    """The agent's memory. It is restored and saved only for an agent that sets `memory`."""
    replaying: bool = False
    """`baton replay` is running a past turn again. A factory or a hook should change nothing."""
    read_secret: Callable[[str], str | None] = field(
        default=lambda _name: None, repr=False, compare=False
    )
    """Where `secret` looks. In a test of your own, pass a dictionary's `get`."""
    read_token: Callable[[str], str | None] = field(
        default=lambda _name: None, repr=False, compare=False
    )
    """Where `token` looks, in the same way."""
    run_command: Callable[[str, float], Awaitable[CompletedProcess[str]]] = field(
        default=_no_sandbox, repr=False, compare=False
    )
    """What `shell` calls, with the command and the timeout."""

    async def shell(self, command: str, *, timeout: float = 120) -> CompletedProcess[str]:
        """Run a command in the sandbox, in the workspace. It needs no approval.

        One that takes longer than `timeout` seconds is killed, and its `returncode` is 124.

        Raises:
            SandboxError: It could not run, its outcome is unknown, or its files were refused.
        """
        if not isinstance(command, str) or "\0" in command:
            raise TypeError("command must be a text with no NUL in it. shlex.join makes one.")
        if not timeout > 0:
            raise ValueError(f"timeout must be more than 0 seconds, not {timeout!r}.")
        return await self.run_command(command, timeout)

    def secret(self, name: str) -> str:
        """The tenant's secret of that name, or else the deployment's. May make a request."""
        return required(name, self.read_secret(name))

    async def token(self, connection: str) -> str:
        """The user's access token for one of `CONNECTIONS`, refreshed if it would soon expire.

        In a session with members it is the poster's.

        Ask in each call of a tool, since another session's refresh can end an earlier token.

        Raises:
            NotConnectedError: The user has none. Unless it is caught, the turn fails.
        """
        # The thread is not abandoned on a cancel, because it may have a rotated token to store.
        token = await run_sync(self.read_token, connection)
        if token is None:
            raise NotConnectedError(connection)
        return token


class Wait(NamedTuple):
    """The arguments of `Call.wait`."""

    timeout: timedelta
    check_every: timedelta | None


@dataclass(frozen=True, kw_only=True)
class Call:
    """One call of a tool."""

    id: str
    """The `tool_use_id` that events and approvals show."""
    idempotency_key: str
    """Pass this to whatever the tool changes, so that the change happens once.

    When a crash cuts a call off and the model makes it again, the key is the same. When the model
    has seen the result and makes the same call on purpose, the key is new.
    """
    context: Context
    waits: list[Wait] = field(default_factory=list, repr=False, compare=False)
    """Where `wait` notes its arguments, for the worker or for a test of your own."""
    arrange: Callable[[str, datetime], str] = field(
        default=lambda _prompt, _at: "", repr=False, compare=False
    )
    """What `follow_up` calls. In a test of your own, pass a function that notes its arguments."""

    def wait(self, *, timeout: timedelta, check_every: timedelta | None = None) -> dict[str, Any]:
        """Return this from a tool whose job is not finished. The turn waits for its result.

        Args:
            timeout: When the model is told that there is no result. Checks do not move it.
            check_every: How often the tool is called again, with the same `idempotency_key`.
                With None, only a callback gives the result.
        """
        if not (isinstance(timeout, timedelta) and timedelta() < timeout <= _LONGEST_WAIT):
            raise ValueError(f"timeout must be a timedelta of up to 30 days, not {timeout!r}.")
        if not (
            check_every is None or (isinstance(check_every, timedelta) and check_every >= _SECOND)
        ):
            raise ValueError("check_every must be a timedelta of at least one second, or None.")
        self.waits.append(Wait(timeout, check_every))
        return {"content": [{"type": "text", "text": WAIT_RESULT}]}

    async def follow_up(self, prompt: str, *, at: datetime) -> str:
        """Arrange a later turn in this session, once for each key. Gives its schedule's id.

        Raises:
            FollowUpError: The session has too many, or `at` has no time zone or is too far off.
        """
        return await run_sync(self.arrange, prompt, at)


_CURRENT: ContextVar[Call] = ContextVar("baton_call")


def current_call() -> Call:
    """The call for which this tool, or this `needs_approval` predicate, is running."""
    try:
        return _CURRENT.get()
    except LookupError:
        raise RuntimeError(
            "current_call() works only inside a tool or a needs_approval predicate."
        ) from None


@contextmanager
def serving(call: Call) -> Iterator[None]:
    """Make `call` current in this task, and in the tasks and `to_thread` calls that it starts."""
    token = _CURRENT.set(call)
    try:
        yield
    finally:
        _CURRENT.reset(token)
