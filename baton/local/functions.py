"""Lambda's part, locally: processes that serve one invocation at a time and die at a timeout."""

import json
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from lambdas.worker import processes

_MARK = "BATON_LOCAL_ENVIRONMENT"
_STARTING_AT_ONCE = 2
_IDLE_SECONDS = 300


class FunctionError(Exception):
    """The handler raised, or its process died or ran out of time."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(f"{kind}: {message}")
        self.payload = {"errorType": kind, "errorMessage": message}


class _Environment:
    def __init__(self, module: str, variables: dict[str, str], log: Path) -> None:
        self.tenant: str | None = None
        self.idle_since = time.monotonic()
        self._mark = str(uuid.uuid4())
        self.connection, theirs = Pipe()
        bootstrap = Path(__file__).with_name("bootstrap.py")
        with theirs, log.open("a") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-u", str(bootstrap), module, str(theirs.fileno())],
                env={**variables, _MARK: self._mark},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def call(self, event: Any, timeout: float) -> dict[str, Any]:
        try:
            request = {"event": event, "deadline": time.time() + timeout}
            self.connection.send_bytes(json.dumps(request).encode())
            if self.connection.poll(timeout):
                return dict(json.loads(self.connection.recv_bytes()))
            failure = FunctionError("Sandbox.Timedout", f"Task timed out after {timeout:g} seconds")
        except (EOFError, OSError):
            failure = FunctionError("Runtime.ExitError", "The process exited")
        self.destroy()
        raise failure

    def destroy(self) -> None:
        """As on Lambda, everything that the process started goes with it."""
        self.process.kill()
        self.process.wait()
        processes.end(_MARK, self._mark)


class Function:
    """A pool of environments. One that has served a tenant serves no other."""

    def __init__(
        self, module: str, variables: dict[str, str], log: Path, *, timeout: float, size: int
    ) -> None:
        self._launch = partial(_Environment, module, variables, log)
        self._timeout = timeout
        self._size = size
        self._changed = threading.Condition()
        self._all: list[_Environment] = []
        self._idle: list[_Environment] = []
        self._starting = 0
        self._waiting = 0
        self._closed = False

    def invoke(self, event: Any, tenant: str | None = None) -> Any:
        environment = self._take(tenant)
        try:
            reply = environment.call(event, self._timeout)
        finally:
            self._give_back(environment)
        if "error" in reply:
            raise FunctionError(reply["error"]["errorType"], reply["error"]["errorMessage"])
        return reply["result"]

    def warm(self, count: int) -> None:
        """Start environments ahead of need, without waiting for them."""
        with self._changed:
            for _ in range(count):
                self._start()

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._idle) == len(self._all))

    def pids(self) -> list[int]:
        with self._changed:
            return [each.process.pid for each in self._all if each.process.poll() is None]

    def recycle(self) -> None:
        """End every environment, as a deployment does."""
        with self._changed:
            for environment in list(self._all):
                self._retire(environment)
            self._changed.notify_all()

    def close(self) -> None:
        self._closed = True
        self.recycle()

    def _take(self, tenant: str | None) -> _Environment:
        """The first environment that is free, be it a new one or one that another call gives up."""
        with self._changed:
            self._waiting += 1
            while not self._closed:
                stale = time.monotonic() - _IDLE_SECONDS
                for each in list(self._idle):
                    spare = each.idle_since < stale and each is not self._idle[-1]
                    if spare or each.process.poll() is not None:
                        self._retire(each)
                if usable := [each for each in self._idle if each.tenant in (tenant, None)]:
                    environment = usable[-1]
                    self._idle.remove(environment)
                    environment.tenant = tenant
                    self._waiting -= 1
                    return environment
                if len(self._all) >= self._size and self._idle:
                    self._retire(self._idle[0])
                if len(self._all) < self._size and self._starting < min(
                    self._waiting, _STARTING_AT_ONCE
                ):
                    self._start()
                self._changed.wait()
        raise FunctionError("Runtime.ExitError", "The local stack is stopping")

    def _give_back(self, environment: _Environment) -> None:
        with self._changed:
            if environment in self._all:
                environment.idle_since = time.monotonic()
                self._idle.append(environment)
            self._changed.notify_all()

    def _start(self) -> None:
        def wait_until_ready() -> None:
            with suppress(EOFError, OSError):
                environment.connection.recv_bytes()
            with self._changed:
                self._starting -= 1
                self._give_back(environment)

        environment = self._launch()
        self._all.append(environment)
        self._starting += 1
        threading.Thread(target=wait_until_ready, daemon=True).start()

    def _retire(self, environment: _Environment) -> None:
        environment.destroy()
        self._all.remove(environment)
        if environment in self._idle:
            self._idle.remove(environment)
