"""The whole local stack, wired as `infra` wires the deployed one."""

import fcntl
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lambdas
from baton.errors import BatonError
from baton.local import gateway
from baton.local.emulator import Emulator, ministack
from baton.local.functions import Function
from baton.local.model import scripted_model
from baton.local.serving import serving
from baton.local.stand_in import stand_in
from baton.local.triggers import QueueTrigger, StreamTrigger, polling
from lambdas.api.schemas import MAX_BODY_BYTES
from lambdas.runtime.settings import (
    MAX_DELIVERIES,
    Access,
    Dispatch,
    Host,
    Limits,
    Models,
    Queues,
    Storage,
)
from store_adapter import create_resources

STORAGE = Storage(table_name="baton", bucket_name="baton")
CONCURRENT_TURNS = 8


@dataclass(frozen=True, kw_only=True)
class Options:
    port: int = 0
    data_dir: Path | None = None
    model_url: str | None = None
    """None starts the scripted stand-in."""
    model_key: str = "local"
    allowed_tools: tuple[str, ...] = ()
    agent_module: str = Host().agent_module
    limits: Limits = field(default_factory=Limits)
    access: Access = field(default_factory=Access)
    models: Models = field(default_factory=Models)
    environment: dict[str, str] = field(default_factory=dict)
    """More variables for the functions."""


@dataclass(frozen=True)
class Stack:
    url: str
    emulator: Emulator
    queues: Queues
    functions: dict[str, Function]
    log: Path
    scratch: Path


@contextmanager
def local_stack(options: Options) -> Iterator[Stack]:
    with ExitStack() as exits:
        directory = _directory(exits, options.data_dir)
        emulator = exits.enter_context(ministack(directory, persist=options.data_dir is not None))
        dynamodb = emulator.client("dynamodb")
        create_resources(STORAGE.table_name, STORAGE.bucket_name, dynamodb, emulator.client("s3"))
        sqs, limits = emulator.client("sqs"), options.limits
        dispatcher_timeout = limits.dispatcher_timeout_seconds
        queues = _create_queues(sqs, dispatcher_timeout)
        turns, timers, dead_letters = queues
        queue_settings = Queues(queue_url=turns, timer_queue_url=timers)
        # Transcripts record this path, so it must be the same for as long as the data lasts.
        name = hashlib.sha256(bytes(directory)).hexdigest()[:12]
        scratch = Path(tempfile.gettempdir(), f"baton-{name}")
        exits.callback(shutil.rmtree, scratch, ignore_errors=True)
        shared = {
            **emulator.environment,
            **STORAGE.environment(),
            **limits.environment(),
            **queue_settings.environment(),
            "PYTHONPATH": str(_code_root()),
            "POWERTOOLS_SERVICE_NAME": "baton-local",
        }
        log = directory / "functions.log"
        functions: dict[str, Function] = {}

        def function(name: str, variables: dict[str, str], timeout: float, size: int) -> Function:
            module, variables = f"lambdas.{name}.handler", shared | variables | options.environment
            functions[name] = Function(module, variables, log, timeout=timeout, size=size)
            exits.callback(functions[name].close)
            functions[name].warm(1)
            return functions[name]

        host = Host(
            agent_module=options.agent_module,
            allowed_tools=",".join(options.allowed_tools),
            scratch_dir=str(scratch),
        )
        model = {
            **options.models.for_cli("anthropic"),
            "ANTHROPIC_BASE_URL": options.model_url
            or exits.enter_context(scripted_model(stand_in)),
            "ANTHROPIC_API_KEY": options.model_key,
        }
        worker = function(
            "worker", host.environment() | model, limits.worker_timeout_seconds, CONCURRENT_TURNS
        )
        dispatch = Dispatch(
            worker_function="worker",
            tenant_role_arn="arn:aws:iam::000000000000:role/tenant",
            dead_letter_queue_arn=queues[dead_letters],
        )
        invoke = {
            "AWS_ENDPOINT_URL_LAMBDA": exits.enter_context(serving(gateway.lambda_invoke(worker)))
        }
        dispatcher = function(
            "dispatcher", dispatch.environment() | invoke, dispatcher_timeout, CONCURRENT_TURNS
        )
        api = function("api", options.access.environment(), timeout=29, size=64)
        api.warm(1)
        janitor = function("janitor", {}, timeout=900, size=1)
        janitor.invoke({})  # the scheduled sweep

        table = dynamodb.describe_table(TableName=STORAGE.table_name)["Table"]
        stream = StreamTrigger(
            emulator.client("dynamodbstreams"), table["LatestStreamArn"], janitor
        )
        exits.enter_context(polling(stream.poll))
        trigger = QueueTrigger(sqs, queues, dispatcher, CONCURRENT_TURNS)
        # Workers stop first, so that dispatchers can hand their turns to the next start.
        exits.callback(trigger.drain)
        exits.callback(worker.close)
        exits.enter_context(polling(trigger.poll, trigger.nudge))
        for each in functions.values():
            each.wait_until_idle()
        front = gateway.api_gateway(api, options.access.origins, trigger.nudge.set)
        try:
            url = exits.enter_context(serving(front, options.port, MAX_BODY_BYTES))
        except OSError as error:
            raise BatonError(f"Cannot listen on port {options.port}: {error.strerror}.") from None
        yield Stack(url, emulator, queue_settings, functions, log, scratch)


def _directory(exits: ExitStack, data_dir: Path | None) -> Path:
    if data_dir is None:
        return Path(exits.enter_context(tempfile.TemporaryDirectory(prefix="baton-stack-")))
    data_dir.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(
            exits.enter_context((data_dir / "lock").open("w")), fcntl.LOCK_EX | fcntl.LOCK_NB
        )
    except BlockingIOError:
        raise BatonError(f"Another local stack is using {data_dir}.") from None
    return data_dir.resolve()


def _code_root() -> Path:
    """A project in the working directory wins over the installed package: it has the edits."""
    here = Path.cwd()
    return (
        here
        if (here / "lambdas/agent/definition.py").exists()
        else Path(lambdas.__path__[0]).parent
    )


def _create_queues(sqs: Any, visibility: int) -> dict[str, str]:
    """The turn, timer and dead-letter queues: each URL, with its ARN."""

    def create(name: str, **attributes: str) -> tuple[str, str]:
        fifo = {"FifoQueue": "true"} if name.endswith(".fifo") else {}
        existing = sqs.list_queues(QueueNamePrefix=name).get("QueueUrls")
        url = (
            existing[0]
            if existing
            else sqs.create_queue(QueueName=name, Attributes=fifo)["QueueUrl"]
        )
        sqs.set_queue_attributes(
            QueueUrl=url, Attributes={"VisibilityTimeout": str(visibility), **attributes}
        )
        found = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["QueueArn"])
        return url, found["Attributes"]["QueueArn"]

    dead_letters = create("dead-letters.fifo")
    redrive = {"deadLetterTargetArn": dead_letters[1], "maxReceiveCount": MAX_DELIVERIES}
    return dict(
        [create("turns.fifo", RedrivePolicy=json.dumps(redrive)), create("timers"), dead_letters]
    )
