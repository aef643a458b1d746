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

from baton.errors import BatonError

WITHOUT_SDK = (
    "anyio.to_thread",
    "aws_lambda_powertools.event_handler.openapi.params",
    "aws_lambda_powertools.utilities.data_classes",
    "boto3",
    "multiprocessing.connection",
    "starlette.applications",
    "uvicorn",
)
WITH_SDK = ("aws_lambda_powertools", "boto3", "claude_agent_sdk", "multiprocessing.connection")

_MARK = "BATON_LOCAL_ENVIRONMENT"


class Fork:
    """A process in a session of its own. It cannot outlive this one."""

    def __init__(
        self, lifeline: socket.socket, arguments: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        self._mark = str(uuid.uuid4())
        with lifeline:
            self._lifeline = lifeline.makefile("rwb")
        try:
            self.pid = int(self._lifeline.readline())
        except (ValueError, OSError):
            raise BatonError("The local stack could not start a process.") from None
        self._process = psutil.Process(self.pid)
        request = {"arguments": arguments, "variables": {**variables, _MARK: self._mark}}
        self._lifeline.write(json.dumps(request).encode() + b"\n")
        self._lifeline.flush()

    @property
    def alive(self) -> bool:
        return _alive(self._process)

    def succeeds(self) -> bool:
        """Waits for the process to end."""
        return self._lifeline.readline() == b"0\n"

    def destroy(self) -> None:
        """As on Lambda, everything that the process started goes with it."""
        if self.alive:
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        # A process can fork between being found and being killed.
        while left := [each for each in {self._process, *self._marked()} if _alive(each)]:
            for each in left:
                with suppress(psutil.Error):
                    each.kill()
            time.sleep(0.002)
        self._lifeline.close()

    def _marked(self) -> list[psutil.Process]:
        found = []
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if each.environ().get(_MARK) == self._mark:
                    found.append(each)
        return found


class ForkServer:
    def __init__(self, libraries: Sequence[str]) -> None:
        """Returns at once. The first fork waits for the imports."""
        self._requests, theirs = socket.socketpair()
        script = Path(__file__).with_name("fork_server.py")
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", str(script), str(theirs.fileno()), *libraries],
                env={"HOME": os.devnull, "LANG": "C.UTF-8", "AWS_EC2_METADATA_DISABLED": "true"},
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
def fork_server(libraries: tuple[str, ...]) -> ForkServer:
    """Every stack of this process shares it."""
    return ForkServer(libraries)


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
