"""A local stack that belongs to one test."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from baton.cases import Case
from baton.cases.replaying import Replay, replay
from baton.local.model import chosen_model, scripted_model
from baton.local.options import Options
from baton.local.project import project_options
from baton.local.stack import Stack, local_stack
from baton.testing.script import Model
from baton_client import BatonError, Client, Session

# Baton's own metrics and request logs would hide what a tool printed.
_ROUTINE = re.compile(r'^\{("_aws":|"level":"INFO".*"service":"baton-local").*\n', re.MULTILINE)


class Deployment:
    def __init__(self, stack: Stack, model: Model, exits: ExitStack) -> None:
        self.url = stack.url
        self.model = model
        self._stack = stack
        self._exits = exits

    def client(self, tenant: str | None = None, *, user: str | None = None) -> Client:
        """A trusted backend's client, which is an operator. With `user`, it acts as that user."""
        return self._exits.enter_context(Client(self.url, tenant=tenant, user=user))

    def session(self, *, tenant: str | None = None, **options: Any) -> Session:
        """A new session. `options` are `create_session`'s: agent, user, metadata and tools."""
        return self.client(tenant).create_session(**options)

    def replay(
        self,
        path: str | os.PathLike[str],
        *,
        version: str | None = None,
        live: Iterable[str] = (),
        timeout: float | None = None,
    ) -> Replay:
        """Run a saved case again. Its recording answers every tool but those named in `live`."""
        folder = Path(path)
        client = self.client(Case.read(folder).tenant)
        return replay(self._stack, client, folder, version=version, live=live, timeout=timeout)

    def advance(self, by: timedelta) -> None:
        """Wait until no turn runs, move the stack's clock, and run what has then become due."""
        self._stack.advance(by)

    def now(self) -> datetime:
        """The time on the stack's clock."""
        return self._stack.now()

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
    definition: str | os.PathLike[str] | None = None,
    *,
    project: str | os.PathLike[str] = ".",
    env: Mapping[str, object] | None = None,
    share: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    webhook: str | None = None,
    webhook_secret: str | None = None,
    real_model: bool = False,
    model_url: str | None = None,
    **settings: object,
) -> Iterator[Deployment]:
    """What the `baton` fixture starts. Use it in a fixture of your own to share one stack.

    `definition` is a module's name or path, in place of the agent of the project that holds the
    path `project`. `env` and `settings` win over that project's. The other arguments are
    `baton serve`'s.
    """
    variables = {name: str(value) for name, value in (env or {}).items()}
    agent = None if definition is None else os.fspath(definition)
    chosen = project_options(agent, settings, variables, Path(project))
    if "agent_module" not in chosen:
        raise BatonError("No Baton project holds this test. Name a definition, or `project=`.")
    model, endpoint = Model(), chosen_model(model_url, real_model)
    with ExitStack() as exits:
        if not endpoint["model_url"]:
            scripted = scripted_model(model, lambda: stack.now())  # the stack starts below
            endpoint["model_url"] = exits.enter_context(scripted)
        options = Options(
            share=[share] if isinstance(share, str | os.PathLike) else list(share),
            webhook_url=webhook,
            webhook_key=webhook_secret,
            **endpoint,
            **chosen,
        )
        stack: Stack = exits.enter_context(local_stack(options))
        stack.warm()
        deployment = Deployment(stack, model, exits)
        try:
            yield deployment
        finally:
            print(_ROUTINE.sub("", deployment.log))  # pytest shows it if the test has failed
    if model.failures:
        raise model.failures[0]
