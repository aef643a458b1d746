"""The whole local stack, wired as `infra` wires the deployed one."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

import lambdas
from baton.console import local_console
from baton.local import definitions, gateway, notifications, schedules, traces
from baton.local.clock import Clock
from baton.local.emulator import Emulator, ministack
from baton.local.model import scripted_model
from baton.local.notifications import create_queue, redrive
from baton.local.options import Options
from baton.local.processes import forks
from baton.local.processes.functions import BOOTSTRAP, Environment, Function, Variables
from baton.local.sandbox import endpoint, environments
from baton.local.serving import hosting, serving
from baton.local.stand_in import stand_in
from baton.local.triggers import STREAM_PAUSE_SECONDS, QueueTrigger, StreamTrigger, polling
from baton_client import BatonError
from lambdas.files import disk
from lambdas.runtime.definition import DefinitionReport
from lambdas.runtime.settings import (
    MAX_DELIVERIES,
    PROJECT,
    Bus,
    ConnectionSettings,
    Dispatch,
    FromEnvironment,
    Host,
    Queues,
    Sandboxes,
    SlotQueue,
    Storage,
    TraceQueue,
    variables_for,
)
from lambdas.runtime.streams import Filter
from lambdas.service.schemas import MAX_BODY_BYTES
from lambdas.tenants import erasure, memories, outbox
from store_adapter import create_resources
from store_adapter.janitor import removed_heads

STORAGE = Storage(table_name="baton", bucket_name="baton")
CONCURRENT_TURNS = 12
"""More than one tenant's share. A process starts only when it is needed."""
CONCURRENT_REQUESTS = 64
_TARGETS = {"stream": "lambdas.stream.app:app", "worker": "baton.local.worker"}


@dataclass(frozen=True)
class Stack:
    url: str
    emulator: Emulator
    queues: Queues
    functions: dict[str, Function]
    log: Path
    scratch: Path
    recordings: Path
    """Where the worker looks for the recording of a session that replays a case."""
    agents: list[str]
    clock: Clock
    warnings: list[str]
    """About the definition, as the synth would give them."""

    def warm(self) -> None:
        """Start what a first turn needs, side by side rather than each in its turn."""
        for name in self.functions.keys() & {"api", "dispatcher", "stream", "worker"}:
            self.functions[name].warm()

    def now(self) -> datetime:
        """The time as the functions see it."""
        return self.clock.now()

    def advance(self, by: timedelta, timeout: float = 120) -> None:
        """Wait until no turn runs, move the clock forward, and run what has then fallen due.

        The clock jumps, so something that recurs within `by` runs once. The CLI, and the processes
        that a tool starts, keep the machine's time.
        """
        self.clock.advance(by, list(self.functions.values()), timeout)


@contextmanager
def local_stack(options: Options) -> Iterator[Stack]:
    with ExitStack() as exits:
        yield _Assembly(options, exits).build()


class _Assembly:
    """Starts the parts in order. `exits` stops them in the reverse."""

    def __init__(self, options: Options, exits: ExitStack) -> None:
        self._options = options
        self._exits = exits
        self._functions: dict[str, Function] = {}
        self._directory = _directory(exits, options.data_dir)
        self._log = self._directory / "functions.log"
        self._recordings = Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="baton-")))
        self._root = options.project.root if options.project else Path.cwd()
        self._code = _code_root(self._root)
        self._server = forks.fork_server(self._code)  # which imports while the emulator starts
        persist = options.data_dir is not None
        self._emulator = exits.enter_context(ministack(self._directory, persist=persist))
        self._clock = Clock(self._emulator)
        self._dynamodb, self._sqs = map(self._emulator.client, ("dynamodb", "sqs"))
        self._settings: list[FromEnvironment] = [STORAGE, options.limits, options.access]
        """Of the whole stack so far. A function gets those that it would get in the template."""

    def build(self) -> Stack:
        options, s3 = self._options, self._emulator.client("s3")
        create_resources(STORAGE.table_name, STORAGE.bucket_name, self._dynamodb, s3)
        arns = _create_queues(self._sqs, options.limits.dispatcher_timeout_seconds)
        turns, timers, dead_letters = arns
        queues = Queues(queue_url=turns, timer_queue_url=timers)
        self._settings += [queues, Bus(stage="local")]

        scratch = self._scratch()
        host = self._host(scratch)
        variables = self._variables("worker", host)
        definition = definitions.checked(options.agent_module, self._server, variables, self._root)
        if options.project and options.agent_module == options.project.definition:
            definitions.require_bundled(definition, options.project)
        agents, warnings = definition.agents, list(definition.all_warnings(options.access))
        self._settings.append(definition.settings)
        if definition.connections:
            self._settings.append(connection_settings(self._emulator, definition.connections))

        self._scheduler()
        self._janitor()
        self._notifier()
        if options.traces.otlp_endpoint:
            self._tracer()
        if definition.sandboxes and options.sandbox:
            host |= self._sandboxes(definition, scratch)
            warnings += environments.warnings(definition.sandbox_folder)
        worker = self._function("worker", options.limits.worker_timeout_seconds, own=host)
        self._trigger(self._dispatcher(arns[dead_letters]), arns)
        # Workers stop first, so that dispatchers can hand their turns to the next start.
        self._exits.callback(worker.close)
        url = self._gateway()
        return Stack(
            url,
            self._emulator,
            queues,
            self._functions,
            self._log,
            scratch,
            self._recordings,
            agents,
            self._clock,
            warnings,
        )

    def _scratch(self) -> Path:
        # Transcripts record this path, so it must be the same for as long as the data lasts.
        name = hashlib.sha256(bytes(self._directory)).hexdigest()[:12]
        scratch = Path(tempfile.gettempdir(), f"baton-{name}")
        self._exits.callback(shutil.rmtree, scratch, ignore_errors=True)
        return scratch

    def _host(self, scratch: Path) -> dict[str, str]:
        """The worker's own variables."""
        options = self._options
        host = Host(
            agent_module=options.agent_module,
            allowed_tools=",".join(options.allowed_tools),
            scratch_dir=str(scratch),
        )
        self._settings.append(host)
        model_url = options.model_url or self._exits.enter_context(
            scripted_model(stand_in, self._clock.now)
        )
        return {
            **options.models.for_cli("anthropic"),
            "BATON_RECORDINGS": str(self._recordings),
            "ANTHROPIC_BASE_URL": model_url,
            "ANTHROPIC_API_KEY": options.model_key,
            **options.agent_environment,
        }

    def _sandboxes(self, definition: DefinitionReport, scratch: Path) -> dict[str, str]:
        """Returns more variables for the worker."""
        disks = Path(tempfile.mkdtemp(prefix="baton-sandboxes-"))
        self._exits.callback(disk.remove, disks)
        folder = definition.sandbox_folder
        launcher = environments.Launcher(
            server=self._server,
            directory=disks,
            scratch=scratch.resolve(),
            task_root=folder and environments.installed(folder, self._root),
            shared=environments.shared_directories(self._options.share),
            emulator_port=int(self._emulator.url.rpartition(":")[2]),
            confined=environments.can_confine(),
        )
        timeout, names = self._options.limits.worker_timeout_seconds, {}
        for network in definition.sandboxes:
            names[network] = "internet_sandbox" if network == "internet" else "sandbox"
            launch = partial(launcher.launch, internet=network == "internet")
            self._pool(names[network], launch, timeout, 2 * CONCURRENT_TURNS)
        self._emulator.client("s3").create_bucket(Bucket=endpoint.BUCKET)
        self._settings.append(
            Sandboxes(
                sandbox_function=names.get("isolated"),
                internet_sandbox_function=names.get("internet"),
                transfer_bucket=endpoint.BUCKET,
                sandbox_shares_disk=not launcher.confined or None,
            )
        )
        return self._invoking(*names.values())

    def _invoking(self, *names: str) -> dict[str, str]:
        """The variables that let a function invoke these."""
        respond = gateway.lambda_invoke({name: self._functions[name] for name in names})
        return {"AWS_ENDPOINT_URL_LAMBDA": self._exits.enter_context(serving(respond))}

    def _dispatcher(self, dead_letters: str) -> Function:
        dispatch = Dispatch(
            worker_function="worker",
            tenant_role_arn="arn:aws:iam::000000000000:role/tenant",
            dead_letter_queue_arn=dead_letters,
        )
        self._settings.append(dispatch)
        timeout = self._options.limits.dispatcher_timeout_seconds
        return self._function("dispatcher", timeout, own=self._invoking("worker"))

    def _janitor(self) -> None:
        janitor = self._function("janitor", timeout=900, size=1)
        if self._options.data_dir:
            janitor.invoke({})  # the scheduled sweep
        self._on_stream(janitor, removed_heads(PROJECT, memories.PROJECT), erasure.STREAM_FILTER)

    def _notifier(self) -> None:
        options = self._options
        webhook, arns = notifications.webhook(
            self._emulator, options.webhook_url, options.webhook_key
        )
        self._settings.append(webhook)
        notifier = self._function("notifier", notifications.TIMEOUT_SECONDS)
        self._on_stream(notifier, outbox.STREAM_FILTER)
        self._trigger(notifier, arns, notifications.CONCURRENT_POSTS)

    def _tracer(self) -> None:
        options = self._options
        settings, arns = traces.tracer(self._emulator, options.traces, options.otlp_headers)
        self._settings += [settings, TraceQueue(trace_queue_url=next(iter(arns)))]
        tracer = self._function("tracer", traces.TIMEOUT_SECONDS)
        self._trigger(tracer, arns)

    def _scheduler(self) -> None:
        scheduler = schedules.LocalScheduler(self._emulator, self._clock)
        self._settings += [scheduler.target, SlotQueue(slot_queue_url=next(iter(scheduler.queues)))]
        self._trigger(self._function("scheduler", schedules.TIMEOUT_SECONDS), scheduler.queues)
        self._clock.triggers.append(scheduler)
        written = self._emulator.subscribe("scheduler")
        self._exits.enter_context(polling(scheduler.poll, written, schedules.PAUSE_SECONDS))

    def _on_stream(self, function: Function, *filters: Filter) -> None:
        table = self._dynamodb.describe_table(TableName=STORAGE.table_name)["Table"]
        trigger = StreamTrigger(self._emulator, table["LatestStreamArn"], function, filters)
        self._clock.triggers.append(trigger)
        written = self._emulator.subscribe("dynamodb")
        self._exits.enter_context(polling(trigger.poll, written, STREAM_PAUSE_SECONDS))
        self._exits.callback(function.close)  # first, or stopping would wait for a long erasure

    def _gateway(self) -> str:
        options, size = self._options, CONCURRENT_REQUESTS
        front = gateway.Gateway(
            api=self._function("api", 29, size),
            stream=self._function("stream", 900, size) if options.streaming else None,
            console=local_console(),
            origins=options.access.origins,
            max_body_bytes=MAX_BODY_BYTES,
        )
        try:
            return self._exits.enter_context(hosting(front, options.port))
        except OSError as error:
            raise BatonError(f"Cannot listen on port {options.port}: {error.strerror}.") from None

    def _function(
        self,
        name: str,
        timeout: float,
        size: int = CONCURRENT_TURNS,
        own: dict[str, str] | None = None,
    ) -> Function:
        target = _TARGETS.get(name, f"lambdas.{name}.handler")
        variables = self._variables(name, own or {})
        launch = partial(Environment, self._server, [BOOTSTRAP, target], variables, log=self._log)
        return self._pool(name, launch, timeout, size)

    def _pool(
        self, name: str, launch: Callable[[Variables], Environment], timeout: float, size: int
    ) -> Function:
        function = Function(name, launch, timeout=timeout, size=size, adjust=self._options.adjust)
        self._exits.callback(function.close)
        return self._functions.setdefault(name, function)

    def _variables(self, name: str, own: dict[str, str]) -> dict[str, str]:
        given = self._options.environment
        # `--agent mine` finds mine.py in the working directory, as `python -m` would.
        path = [given.get("PYTHONPATH"), own.get("PYTHONPATH"), self._code]
        project = self._options.project
        path += [project.base if project else None, Path.cwd()] if name == "worker" else []
        joined = os.pathsep.join(dict.fromkeys(str(each) for each in path if each))
        local = {"PWD": str(Path.cwd()), "POWERTOOLS_SERVICE_NAME": "baton-local"}
        declared = self._emulator.environment | local | variables_for(name, *self._settings)
        return declared | own | given | {"PYTHONPATH": joined}

    def _trigger(
        self, function: Function, arns: dict[str, str], concurrency: int = CONCURRENT_TURNS
    ) -> None:
        failed = self._options.on_failed_delivery
        for url, arn in arns.items():
            trigger = QueueTrigger(self._emulator, url, arn, function, concurrency, failed)
            self._exits.callback(trigger.drain)
            self._clock.triggers.append(trigger)
            self._exits.enter_context(polling(trigger.poll, trigger.wake))


def connection_settings(emulator: Emulator, names: list[str]) -> ConnectionSettings:
    kms, alias = emulator.client("kms"), "alias/baton-local-connections"
    if alias not in (each["AliasName"] for each in kms.list_aliases()["Aliases"]):
        kms.create_alias(AliasName=alias, TargetKeyId=kms.create_key()["KeyMetadata"]["KeyId"])
    return ConnectionSettings(connections=",".join(names), connections_key=alias)


def _directory(exits: ExitStack, data_dir: Path | None) -> Path:
    if data_dir is None:
        return Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="baton-stack-")))
    data_dir.mkdir(parents=True, exist_ok=True)
    try:
        lock = exits.enter_context((data_dir / "lock").open("w"))
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BatonError(f"Another local stack is using {data_dir}.") from None
    return data_dir.resolve()


def _code_root(root: Path) -> Path:
    """A clone wins over the installed package: it has the edits."""
    return root if (root / "lambdas/authoring").is_dir() else Path(lambdas.__path__[0]).parent


def _create_queues(sqs: Any, visibility: int) -> dict[str, str]:
    """The turn, timer and dead-letter queues: each URL, with its ARN."""
    timeout = {"VisibilityTimeout": str(visibility)}
    fifo = {"FifoQueue": "true", **timeout}
    dead_letters = create_queue(sqs, "dead-letters.fifo", **fifo)
    turns = create_queue(sqs, "turns.fifo", **fifo, **redrive(dead_letters[1], MAX_DELIVERIES))
    return dict([turns, create_queue(sqs, "timers", **timeout), dead_letters])
