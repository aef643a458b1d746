"""The local stack, with the functions of a turn started from their real bundles."""

import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from baton.local.processes.functions import Environment, Variables
from benchmarks.cold.cpu import CpuGroup
from infra.bundling import bundle
from tests.kit.machine import NATIVE
from tests.kit.rig import Rig, rigged

FUNCTIONS = ("api", "dispatcher", "worker", "stream")


def python_in(name: str, variables: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """A Python that has only that function's bundle, and its environment."""
    built = bundle("worker" if name == "worker" else "api", NATIVE)
    return [sys.executable, "-SBP"], {**variables, "PYTHONPATH": str(built), "PWD": str(built)}


class _Process:
    """What `ForkServer.fork` gives, but a new Python with a `/tmp` and a cgroup of its own."""

    def __init__(
        self,
        python: tuple[list[str], dict[str, str]],
        arguments: Sequence[str],
        variables: Mapping[str, str],
        stdout: socket.socket,
        stderr: IO[Any],
    ) -> None:
        self.group, self._temporary = CpuGroup(), tempfile.TemporaryDirectory()
        runtime = str(Path(__file__).with_name("runtime.py"))
        self._popen = subprocess.Popen(
            self.group.joining(*python[0], runtime, *arguments),
            env={**variables, **python[1], "TMPDIR": self._temporary.name},
            cwd=python[1]["PWD"],
            stdout=stdout.fileno(),
            stderr=stderr,
        )
        self.pid = self._popen.pid

    @property
    def alive(self) -> bool:
        return self._popen.poll() is None

    def destroy(self) -> None:
        self.group.close()
        self._popen.wait()
        self._temporary.cleanup()


class _Starter:
    def __init__(self, name: str) -> None:
        self.fork = partial(_Process, python_in(name, {}))


class BundledStack:
    """
    Attributes:
        memory_mib: Of each function, for the environments that start from now on.
        init_seconds: How long each function's init phases took.
    """

    def __init__(self, rig: Rig, memory_mib: dict[str, int]) -> None:
        self.rig = rig
        self.memory_mib = memory_mib
        self.init_seconds: dict[str, list[float]] = {name: [] for name in FUNCTIONS}
        for name in FUNCTIONS:
            function = rig.stack.functions[name]
            function._launch = partial(self._launch, name, _Starter(name), function._launch)

    def end(self, *names: str) -> None:
        """Wait for every function to be idle, and then end these functions' environments."""
        for _ in range(2):
            for function in self.rig.stack.functions.values():
                function.wait_until_idle()
            time.sleep(0.3)
        for name in names:
            self.rig.stack.functions[name].recycle()

    def _launch(self, name: str, starter: _Starter, usual: Any, more: Variables) -> Environment:
        started, (_server, target, own) = time.monotonic(), usual.args
        if name == "worker":  # the local stack's own is in no bundle
            target = [target[0], "lambdas.worker.handler"]
        environment = Environment(cast(Any, starter), target, own, more, **usual.keywords)
        wait_until_ready = environment.wait_until_ready

        def end_init_phase() -> bool:
            ready = wait_until_ready()
            cast(_Process, environment.process).group.limit(self.memory_mib[name])
            self.init_seconds[name].append(time.monotonic() - started)
            return ready

        environment.wait_until_ready = end_init_phase  # type: ignore[method-assign]
        return environment


@contextmanager
def bundled_stack(memory_mib: dict[str, int]) -> Iterator[BundledStack]:
    with rigged(instrumented=False, agent_module="lambdas.agent") as rig:
        yield BundledStack(rig, memory_mib)
