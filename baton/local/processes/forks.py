"""Python processes that start in milliseconds, forked from one that has imported their libraries.

`multiprocessing` has a fork server too, but only one, and it inherits the caller's environment.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO, Any

import psutil

from baton_client import BatonError

# Most of what the functions import. None reads a setting as it loads, and none is a team's own.
PRELOADED = (
    "anyio._backends._asyncio",
    "aws_lambda_powertools.event_handler.openapi.params",
    "aws_lambda_powertools.utilities.data_classes",
    "baton",
    "baton.local.sandbox.endpoint",
    "baton.local.sandbox.namespaces",
    "boto3.s3.inject",
    "claude_agent_sdk",
    "lambdas.turns.transcript.imported",
    "lambdas.sandbox.handler",
    "lambdas.service.schemas",
    "lambdas.authoring.loading",
    "lambdas.files.snapshots",
    "lambdas.tenants.repository",
    "lambdas.tenants.erasure",
    "lambdas.turns.wakeups",
    "lambdas.worker.transcript.resuming",
    "lambdas.worker.tools.confinement",
    "lambdas.worker.stored.memory",
    "lambdas.worker.transcript.events",
    "lambdas.worker.processes",
    "lambdas.worker.limits.cost",
    "multiprocessing.connection",
    "uvicorn.protocols.http.h11_impl",
)

_BARE = {"HOME": os.devnull, "LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"}
_MARK = "BATON_LOCAL_ENVIRONMENT"


class Fork:
    """A process in a session of its own. It cannot outlive this one."""

    def __init__(
        self, control: socket.socket, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        self._mark = str(uuid.uuid4())
        with control:
            self._control = control.makefile("rwb")
        try:
            self.pid = int(self._control.readline())
        except (ValueError, OSError):
            raise BatonError("The local stack could not start a process.") from None
        self._process = psutil.Process(self.pid)
        request = {"arguments": arguments, "variables": {**variables, _MARK: self._mark}}
        self._control.write(json.dumps(request).encode() + b"\n")
        self._control.flush()

    @property
    def alive(self) -> bool:
        return _alive(self._process)

    def succeeds(self) -> bool:
        """Waits for the process to end."""
        return self._control.readline() == b"0\n"

    def destroy(self) -> None:
        """As on Lambda, everything that the process started goes with it."""
        while self.alive:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
            time.sleep(0.002)
        # A process can fork between being found and being killed.
        while left := [each for each in self._marked() if _alive(each)]:
            for each in left:
                with suppress(psutil.Error):
                    each.kill()
            time.sleep(0.002)
        self._control.close()

    def _marked(self) -> list[psutil.Process]:
        found = []
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if each.environ().get(_MARK) == self._mark:
                    found.append(each)
        return found


class ForkServer:
    def __init__(self, root: Path) -> None:
        """Returns at once: the first fork waits for the imports. Baton's code is in `root`."""
        self._requests, theirs = socket.socketpair()
        script = Path(__file__).with_name("fork_server.py")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", str(script), str(theirs.fileno()), *PRELOADED],
                env={**_BARE, "PYTHONPATH": str(root)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        atexit.register(self._stop)

    def fork(
        self,
        arguments: Sequence[str],
        variables: Mapping[str, str],
        stdout: IO[Any] | socket.socket,
        stderr: IO[Any],
    ) -> Fork:
        """Like `python *arguments`, with `variables` as its whole environment, run in their PWD."""
        ours, theirs = socket.socketpair()
        with theirs:
            descriptors = [theirs.fileno(), stdout.fileno(), stderr.fileno()]
            socket.send_fds(self._requests, [b"!"], descriptors)
        return Fork(ours, arguments, variables)

    def _stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._requests.close()


@cache
def fork_server(root: Path) -> ForkServer:
    """Every stack of this process shares it."""
    return ForkServer(root)


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
