"""From the POST of a turn to its first word at the client, beside a bare script."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from pathlib import Path
from statistics import median

import claude_agent_sdk

from baton import Session
from baton.local.model import scripted_model
from benchmarks import prices
from benchmarks.cold import cpu
from benchmarks.cold.stack import FUNCTIONS, BundledStack, bundled_stack, python_in
from benchmarks.metered import memory_mib
from benchmarks.report import Targets, table
from tests.kit.director import cli_options
from tests.kit.isolation import isolate

RUNS = int(sys.argv[1]) if sys.argv[1:] else 15
SMALL_WORKER_MIB = 1024
BARE, ALL_COLD, WORKER_COLD = "A bare script", "Everything cold", "Only the worker cold"
WARMED, WARM = "After `/warm`", "Warm"


class BareScript:
    """A session on local disk, with the CLI already unpacked, under the worker's limits."""

    def __init__(self, stack: BundledStack, model_url: str, directory: Path) -> None:
        self._stack, self._id = stack, str(uuid.uuid4())
        self._python, self._environment = python_in("worker", os.environ)
        own = cli_options(model_url, directory)
        cli = shutil.copy(Path(claude_agent_sdk.__path__[0], "_bundled/claude"), directory)
        self._options = {
            "cwd": str(own.cwd),
            "env": own.env,
            "setting_sources": [],
            "cli_path": str(cli),
            "include_partial_messages": True,
        }
        self._run(session_id=self._id)

    def first_word(self) -> float:
        return self._run(resume=self._id)

    def _run(self, **options: str) -> float:
        group, script = cpu.CpuGroup(), str(Path(__file__).with_name("bare.py"))
        arguments = json.dumps(self._options | options), self._stack.rig.plan()
        environment = self._environment | {"CLAUDE_AGENT_SDK_SKIP_VERSION_CHECK": "1"}
        started = time.monotonic()
        with subprocess.Popen(
            group.joining(*self._python, script, *arguments),
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        ) as process:
            assert process.stdin and process.stdout  # noqa: PT018
            assert process.stdout.readline() == b"ready\n"
            group.limit(self._stack.memory_mib["worker"])
            process.stdin.close()
            assert process.stdout.readline() == b"word\n"
            seconds = time.monotonic() - started
            process.stdout.read()
        group.close()
        return seconds


def first_word(stack: BundledStack, session: Session) -> float:
    prompt, seen = stack.rig.plan(), []
    started = time.monotonic()
    for event in session.stream(session.send(prompt)):
        if event.type == "text_delta" and event.data["text"]:
            seen.append(time.monotonic() - started)
    return seen[0]


def with_history(stack: BundledStack) -> Session:
    """`/warm` works once a minute for a session, so each run has a session of its own."""
    session: Session = stack.rig.client.create_session()
    stack.rig.complete(session)
    return session


def one_run(stack: BundledStack, bare: BareScript) -> dict[str, float]:
    session, seconds = with_history(stack), {}
    stack.end()
    seconds[BARE] = bare.first_word()
    stack.end(*FUNCTIONS)
    seconds[ALL_COLD] = first_word(stack, session)
    stack.end("worker")
    seconds[WORKER_COLD] = first_word(stack, session)
    stack.end()
    seconds[WARM] = first_word(stack, session)
    stack.end(*FUNCTIONS)
    session.info()  # the page opens
    session.warm()
    time.sleep(2)  # while the user types
    stack.end()
    seconds[WARMED] = first_word(stack, session)
    usual, stack.memory_mib["worker"] = stack.memory_mib["worker"], SMALL_WORKER_MIB
    stack.end("worker")
    seconds[f"{WORKER_COLD}, at {SMALL_WORKER_MIB:,} MiB"] = first_word(stack, session)
    stack.end()
    seconds[f"{WARM}, at {SMALL_WORKER_MIB:,} MiB"] = first_word(stack, session)
    stack.memory_mib["worker"] = usual
    stack.end("worker")
    return seconds


def show_starts(stack: BundledStack) -> None:
    """Lambda bills the init phase."""
    rows = []
    for name, runs in stack.init_seconds.items():
        usd = median(runs) * memory_mib(name) / 1024 * prices.USD[prices.GB_SECONDS]
        rows.append((name, memory_mib(name), f"{median(runs):.2f}", f"${1000 * usd:.4f}"))
    table("Init phases", ["Function", "MiB", "Seconds", "1,000 of them"], rows)


def main(directory: Path) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    sizes = {name: memory_mib(name) for name in FUNCTIONS}
    with bundled_stack(sizes) as stack, scripted_model(stack.rig.director) as model_url:
        bare = BareScript(stack, model_url, directory)
        for _ in range(RUNS):
            for name, taken in one_run(stack, bare).items():
                seconds[name].append(taken)
    ratios = {name: median(it) / median(seconds[BARE]) for name, it in seconds.items()}
    rows = (
        (name, f"{median(it):.2f}", f"{min(it):.2f} to {max(it):.2f}", f"{ratios[name]:.2f}")
        for name, it in seconds.items()
    )
    table(
        f"Seconds to the first word, {RUNS} runs", ["", "Median", "Range", "In bare scripts"], rows
    )
    show_starts(stack)
    targets = Targets()
    for name, limit in ((WORKER_COLD, 1.5), (ALL_COLD, 2.9), (WARMED, 0.25)):
        targets.at_most(f"{name}, in bare scripts", ratios[name], limit)
    targets.finish()


if __name__ == "__main__":
    if not cpu.available():
        sys.exit("This benchmark limits CPU with cgroups, so it needs Linux and root.")
    isolate()
    with tempfile.TemporaryDirectory() as home:
        main(Path(home))
