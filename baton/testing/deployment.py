"""A local stack of a test's own."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from baton.local.model import scripted_model
from baton.local.options import Options, settings_from
from baton.local.stack import Stack, local_stack
from baton.testing.script import Model
from baton_client import Client, Session


class Deployment:
    def __init__(self, stack: Stack, model: Model, exits: ExitStack) -> None:
        self.url = stack.url
        self.model = model
        self._stack = stack
        self._exits = exits

    def client(self, tenant: str | None = None) -> Client:
        """A trusted backend's client: it is an operator, and may name any user."""
        return self._exits.enter_context(Client(self.url, tenant=tenant))

    def session(self, *, tenant: str | None = None, **options: Any) -> Session:
        """A new session. `options` are `create_session`'s: agent, user, metadata and tools."""
        return self.client(tenant).create_session(**options)

    def kill_workers(self) -> None:
        """End every worker as a crash would. A step may call this.

        As in a real crash, a tool result that the model has only just been sent may be lost.
        """
        self._stack.functions["worker"].recycle()

    @property
    def log(self) -> str:
        """What the functions, and the definition in them, have printed."""
        return self._stack.log.read_text(errors="replace") if self._stack.log.exists() else ""


@contextmanager
def deployed(
    definition: str | os.PathLike[str] = Options.agent_module,
    *,
    env: Mapping[str, object] | None = None,
    **settings: object,
) -> Iterator[Deployment]:
    """`definition` is a module's name or path. `env` is all that it sees of the environment."""
    model = Model()
    with ExitStack() as exits:
        options = Options(
            agent_module=os.fspath(definition),
            agent_environment={name: str(value) for name, value in (env or {}).items()},
            model_url=exits.enter_context(scripted_model(model)),
            **settings_from(settings),
        )
        stack = exits.enter_context(local_stack(options))
        stack.warm()
        deployment = Deployment(stack, model, exits)
        try:
            yield deployment
        finally:
            print(deployment.log)  # pytest shows it if the test has failed
    if model.failures:
        raise model.failures[0]
