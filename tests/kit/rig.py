"""The stack that `baton serve` runs, with a scripted model and ways to look in and interfere."""

import json
import os
import re
import secrets
import struct
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import httpx
import psutil

from baton import BatonError, Client
from baton.local.model import scripted_model
from baton.local.options import Options
from baton.local.stack import STORAGE, local_stack
from lambdas.runtime import stores
from lambdas.runtime.settings import READS, Access, Agents, Host, Limits
from tests.infra import every_call
from tests.kit.director import Director
from tests.kit.isolation import ROOT

PATIENCE = 120
SHARED = []
"""What a command may use of this machine: the tests' temporary directories."""
TRAPS = {
    "kill",
    "down",
    "dropped",
    "denied",
    "throttled",
    "pending",
    "not_ready",
    "server_error",
    "invalid",
}


def eventually(condition):
    """Wait for `condition` to give something true, and return that."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, "the condition never held"
        time.sleep(0.05)
    return value


def alive(pid):
    """A process of this machine, or one in a sandbox as `director.pid` names it."""
    namespace, _, number = str(pid).rpartition("/")
    for each in psutil.pids() if namespace else [int(number)]:
        with suppress(psutil.NoSuchProcess, OSError):
            if not namespace or _as_it_sees_itself(each) == pid:
                return psutil.Process(each).status() != psutil.STATUS_ZOMBIE
    return False


def _as_it_sees_itself(pid):
    numbers = re.search(r"NSpid:(.*)", Path(f"/proc/{pid}/status").read_text())[1]
    return f"{Path(f'/proc/{pid}/ns/pid').readlink()}/{numbers.split()[-1]}"


def lines(path):
    return path.read_text().split() if path.exists() else []


def said(session):
    """The texts of a session's user messages."""
    users = (message for message in session.messages() if message.type == "user")
    return [block["text"] for message in users for block in message.content if "text" in block]


class Rig:
    """`whom`, below, is a session, or any text in its invocations' events, such as a tenant."""

    def __init__(self, director, directory):
        self.director = director
        self.plan = director.plan
        self.directory = directory
        self._overrides = {}
        self._left_to_sqs = set()
        self.failed_deliveries, self.requests = [], set()
        self._calls, self._read, self._reading = [], Counter(), threading.Lock()
        for name in ("clocks", "invoked", "sprung", "traps"):
            (directory / name).mkdir()

    def attach(self, stack):
        self.stack = stack
        self.client = Client(stack.url)
        self.http = httpx.Client(base_url=f"{stack.url}/v1", timeout=40)
        self._sqs = stack.emulator.client("sqs")

    def session(self, **settings):
        """A new session. `settings` are those of `override`."""
        session = self.client.create_session()
        if settings:
            self.override(session, **settings)
        return session

    def tenant(self, **settings):
        """The name of a new tenant. `settings` are those of `override`."""
        name = f"tenant-{secrets.token_hex(6)}"
        if settings:
            self.override(name, **settings)
        return name

    def override(self, whom, environment=None, **settings):
        """From now on, `whom` is served as if the stack had been deployed with these settings.

        They are the fields of Limits, Access, Host and Agents. A later call replaces them all.
        """
        known = {name for group in (Limits, Access, Host, Agents) for name in group.model_fields}
        assert settings.keys() <= known, f"not settings: {settings.keys() - known}"
        variables = {f"BATON_{name.upper()}": str(value) for name, value in settings.items()}
        self._overrides[_text(whom)] = variables | (environment or {})

    def near_deadline(self, whom, seconds):
        """Move the running worker's `time.time()` on, so that it has `seconds` left."""
        environment = eventually(lambda: self._serving("worker", whom))
        self.move_clock(
            environment, environment.invocation.event["deadline"] - seconds - time.time()
        )

    def move_clock(self, environment, ahead):
        environment.reusable = False
        with (self.directory / f"clocks/{environment.process.pid}").open("r+b") as clock:
            clock.write(struct.pack("d", ahead))

    def process(self, function, whom):
        """The process of `function` that is serving `whom`, once there is one."""
        return psutil.Process(eventually(lambda: self._serving(function, whom)).process.pid)

    def leave_to_sqs(self, whom=""):
        """Stop redelivering at once the messages on which a handler raised an exception."""
        self._left_to_sqs.add(_text(whom))

    def redeliver(self, delivery):
        """End a failed delivery's visibility timeout now."""
        self._sqs.change_message_visibility(
            QueueUrl=delivery.queue_url,
            ReceiptHandle=delivery.record["receiptHandle"],
            VisibilityTimeout=0,
        )

    def adjust(self, invocation):
        if "sandbox" in invocation.function:
            return invocation
        if "httpMethod" in invocation.event:
            self.requests.add(f"{invocation.event['httpMethod']} {invocation.event['path']}")
        if invocation.function == "worker":
            (self.directory / f"invoked/{invocation.event['lease_token']}").touch()
        text, variables = _described(invocation), {}
        for whom, overrides in list(self._overrides.items()):
            variables |= overrides if whom in text else {}
        unread = {group for groups in READS.values() for group in groups} - {
            *READS[invocation.function]
        }
        for name in (name for group in unread for name in group.model_fields):
            variables.pop(f"BATON_{name.upper()}", None)  # as the template would not give it
        if invocation.function == "worker" and "BATON_WORKER_TIMEOUT_SECONDS" in variables:
            invocation = replace(invocation, timeout=int(variables["BATON_WORKER_TIMEOUT_SECONDS"]))
        return replace(invocation, variables=frozenset(variables.items()))

    def delivery_failed(self, delivery):
        self.failed_deliveries.append(delivery)
        died = delivery.error.payload["errorType"] == "Runtime.ExitError"
        if died or not any(whom in delivery.record["body"] for whom in list(self._left_to_sqs)):
            self.redeliver(delivery)

    def _serving(self, function, whom):
        for environment in self.stack.functions[function].environments():
            if (invocation := environment.invocation) and _text(whom) in _described(invocation):
                return environment
        return None

    def run(self, session, *steps):
        return session.run(self.plan(*steps), timeout=PATIENCE)

    def complete(self, session, *steps):
        turn = self.run(session, *steps)
        assert turn.status == "completed", turn
        return turn

    @contextmanager
    def inside(self, **variables):
        """Let this process call Baton's own code, as one of the stack's functions would."""
        variables |= {**self.stack.emulator.environment, **STORAGE.environment()}
        stores.forget_clients()
        with mock.patch.dict(os.environ, variables, HOME=os.environ["HOME"]):
            yield
        stores.forget_clients()

    def replace_workers(self):
        self.stack.functions["worker"].wait_until_idle()
        self.stack.functions["worker"].recycle()

    def sandbox_with(self, name):
        """The newest sandbox whose workspace has that file."""
        found = self.stack.functions["sandbox"].environments()
        return next(
            it for it in reversed(found) if list(it.disk.glob(f"scratch/*/workspace/{name}"))
        )

    def busy_worker(self):
        """The one worker process that is running a CLI."""
        [busy] = [it for it in self.stack.functions["worker"].environments() if it.invocation]
        return psutil.Process(busy.process.pid)

    def on_a_kept_cli(self, whom=""):
        """How many invocations have gone on with a CLI that was running already."""
        said = self.stack.log.read_text().splitlines()
        return sum("The kept CLI goes on" in line and _text(whom) in line for line in said)

    def trap(self, function, action, *match, once=True, after=None):
        """Do one of `TRAPS` before an AWS call whose text holds all of `match`.

        "dropped" is for Invoke: the connection ends once the worker has the job and the file
        `after` exists, and the worker runs on.

        Returns a file. It is gone once a single-use trap has sprung; unlink it to lift a trap.
        """
        assert action in TRAPS
        draft = self.directory / secrets.token_hex(4)
        trap = {"function": function, "action": action, "match": match, "once": once}
        draft.write_text(json.dumps({**trap, "after": after and str(after)}))
        return draft.rename(self.directory / "traps" / draft.name)

    def has_sprung(self, trap):
        return (self.directory / "sprung" / trap.name).exists()

    def calls(self):
        """Every AWS call so far. Tests poll this, so it parses only what is new."""
        with self._reading:
            for path in self.directory.glob("calls-*.jsonl"):
                with path.open("rb") as file:
                    file.seek(self._read[path])
                    for line in file.read().split(b"\n")[:-1]:
                        self._calls.append(json.loads(line))
                        self._read[path] += len(line) + 1
            return list(self._calls)

    def recover(self):
        """End whatever a failed test left running, which would hold up the tests after it."""
        for trap in self.directory.glob("traps/*"):
            trap.unlink(missing_ok=True)
        for environment in self.stack.functions["worker"].environments():
            if invocation := environment.invocation:
                client = Client(self.stack.url, tenant=invocation.event["tenant"])
                with client, suppress(BatonError):
                    client.session(invocation.event["session_id"]).delete()
        for name in self.stack.functions.keys() & {"worker", "sandbox"}:
            self.stack.functions[name].recycle()

    def sent_timers(self, session_id):
        sent = (each["params"] for each in self.calls() if each.get("operation") == "SendMessage")
        return [it for it in sent if "DelaySeconds" in it and session_id in it["MessageBody"]]

    def items(self, session_id):
        scan = self.stack.emulator.client("dynamodb").get_paginator("scan")
        pages = scan.paginate(
            TableName=STORAGE.table_name,
            FilterExpression="contains(pk, :id) OR contains(sk, :id)",
            ExpressionAttributeValues={":id": {"S": session_id}},
        )
        return [item for page in pages for item in page["Items"]]

    def objects(self, session_id):
        listing = self.stack.emulator.client("s3").list_objects_v2(Bucket=STORAGE.bucket_name)
        return [each["Key"] for each in listing.get("Contents", []) if session_id in each["Key"]]


def _text(whom):
    return whom if isinstance(whom, str) else whom.id


def _described(invocation):
    return json.dumps(invocation.event)


@contextmanager
def rigged(*, limits=None, access=None, environment=None, instrumented=True, **options):
    director = Director()
    model = scripted_model(director, lambda: rig.stack.now())
    with tempfile.TemporaryDirectory() as directory, model as model_url:
        site = {"PYTHONPATH": f"{ROOT}:{ROOT}/tests/kit/site", "RIG_DIRECTORY": directory}
        rig = Rig(director, Path(directory))
        chosen = Options(
            model_url=model_url,
            limits=Limits(**(limits or {})),
            access=Access(**(access or {})),
            environment={**(site if instrumented else {}), **(environment or {})},
            adjust=rig.adjust,
            on_failed_delivery=rig.delivery_failed,
            **{"share": SHARED, **options},
        )
        with local_stack(chosen) as stack:
            rig.attach(stack)
            yield rig
        every_call.note_calls(rig.calls(), rig.requests)
