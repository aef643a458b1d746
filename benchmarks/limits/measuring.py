"""A local stack whose functions are each a new Python, so that its memory and CPU time are its own.

The time on Lambda is the CPU time ÷ the function's share, and an allowance for each request and
each byte. The emulator's own time would say nothing: it reads a whole partition for each page.
"""

import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NamedTuple, cast

import httpx
import psutil

from baton.local.processes.functions import Environment, Variables
from baton.local.stack import STORAGE
from benchmarks.cold.cpu import MIB_PER_VCPU
from benchmarks.metered import memory_mib
from tests.kit.rig import Rig, rigged

SECONDS_PER_REQUEST, BYTES_PER_SECOND = 0.01, 100 * 2**20

_PATIENCE = 900
_SECONDS = {"tracer": 60, "scheduler": 30, "janitor": 900, "worker": 840, "dispatcher": 870}
"""The timeouts of the functions that no request waits for."""


class Run(NamedTuple):
    name: str
    function: str
    peak_mib: float
    init_seconds: float
    cpu_seconds: float
    waiting_seconds: float

    @property
    def seconds(self) -> float:
        """The init phase has a whole vCPU."""
        share = memory_mib(self.function) / MIB_PER_VCPU
        return self.init_seconds + self.cpu_seconds / share + self.waiting_seconds

    @property
    def allowed_seconds(self) -> int:
        return _SECONDS.get(self.function, 29)


class _Process:
    """What `ForkServer.fork` gives, but without the libraries that the server has loaded."""

    def __init__(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        stdout: socket.socket,
        stderr: IO[Any],
    ) -> None:
        self._tally = tempfile.NamedTemporaryFile()  # noqa: SIM115
        self._popen = psutil.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("runtime.py")), *arguments],
            env={**variables, "REQUEST_TALLY": self._tally.name},
            stdin=subprocess.DEVNULL,
            stdout=stdout.fileno(),
            stderr=stderr,
        )
        self.pid = self._popen.pid

    @property
    def alive(self) -> bool:
        return self._popen.poll() is None

    @property
    def cpu_seconds(self) -> float:
        return sum(self._popen.cpu_times()[:2])

    @property
    def waiting_seconds(self) -> float:
        """As if no request overlapped with another, or with any work."""
        sizes = map(int, Path(self._tally.name).read_text().split())
        return sum(SECONDS_PER_REQUEST + size / BYTES_PER_SECOND for size in sizes)

    @property
    def peak_mib(self) -> float:
        [kib] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())
        return int(kib) / 1024

    def destroy(self) -> None:
        """A kept CLI is frozen, so it would never notice that its worker has gone."""
        for each in (*self._popen.children(recursive=True), self._popen) if self.alive else ():
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._popen.wait()
        self._tally.close()


class Meter:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.http = httpx.Client(base_url=f"{rig.stack.url}/v1", timeout=_PATIENCE)
        self.runs: list[Run] = []
        self._more: dict[str, str] = {}
        for name, function in rig.stack.functions.items():
            function._timeout = _PATIENCE
            if name != "sandbox":
                function._launch = partial(self._launch, name, function._launch)

    @contextmanager
    def measure(self, name: str, *functions: str) -> Iterator[None]:
        """Note what the block's work takes in a cold environment of each function."""
        self.settle()
        started = {it: self._cold(it) for it in functions}
        yield
        for function, (process, init) in started.items():
            cpu, waiting = process.cpu_seconds - init, process.waiting_seconds
            self.runs.append(run := Run(name, function, process.peak_mib, init, cpu, waiting))
            print(f"{name}: {run.peak_mib:.0f} MiB, {run.seconds:.1f} s", file=sys.stderr)

    def request(self, name: str, method: str, path: str, status: int, **options: Any) -> Any:
        """One request to the api, which must answer `status`."""
        with self.measure(name, "api"):
            reply = self.http.request(method, path, **options)
        assert reply.status_code == status, (name, reply.status_code, reply.text[:500])
        return reply

    def upload(self, content: bytes) -> dict[str, str]:
        upload = self.http.post("/uploads", json={"size": len(content)}).json()
        self.http.put(upload["url"], content=content).raise_for_status()
        return {"upload_id": upload["upload_id"]}

    @contextmanager
    def unqueued(self) -> Iterator[None]:
        """No turn that the block posts will run."""
        sqs = self.rig.stack.emulator.client("sqs")
        unread = sqs.create_queue(QueueName="unread.fifo", Attributes={"FifoQueue": "true"})
        self._relaunch({"BATON_QUEUE_URL": unread["QueueUrl"]})
        yield
        self._relaunch({})

    @contextmanager
    def undone(self, session_id: str) -> Iterator[None]:
        """No turn that the block posts will run, and the session's items are put back after it."""
        dynamodb = self.rig.stack.emulator.client("dynamodb")
        self.settle()
        before = _by_key(self.rig.items(session_id))
        with self.unqueued():
            yield
        after = _by_key(self.rig.items(session_id))
        for pk, sk in after.keys() - before.keys():
            key = {"pk": {"S": pk}, "sk": {"S": sk}}
            dynamodb.delete_item(TableName=STORAGE.table_name, Key=key)
        for item in (it for key, it in before.items() if it != after.get(key)):
            dynamodb.put_item(TableName=STORAGE.table_name, Item=item)

    def settle(self) -> None:
        for function in self.rig.stack.functions.values():
            function.wait_until_idle()

    def _relaunch(self, more: dict[str, str]) -> None:
        self._more = more
        for name in ("api", "stream"):
            self.rig.stack.functions[name].recycle()

    def _cold(self, name: str) -> tuple[_Process, float]:
        """A new environment, and the CPU time of its init phase."""
        function = self.rig.stack.functions[name]
        function.recycle()
        function.warm()
        function.wait_until_idle()
        process = cast(_Process, function.environments()[0].process)
        return process, process.cpu_seconds

    def _launch(self, name: str, usual: Any, more: Variables) -> Environment:
        _server, target, own = usual.args
        own = {**own, **self._more, "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(memory_mib(name))}
        server: Any = SimpleNamespace(fork=_Process)
        return Environment(server, target, own, more, **usual.keywords)


def _by_key(items: list[Any]) -> dict[tuple[str, str], Any]:
    return {(it["pk"]["S"], it["sk"]["S"]): it for it in items}


@contextmanager
def measured_stack(**options: Any) -> Iterator[Meter]:
    with rigged(instrumented=False, allowed_tools=("Bash", "Write"), **options) as rig:
        yield Meter(rig)
