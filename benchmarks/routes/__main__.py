"""`python -m benchmarks.routes [TEXT ...]` times the cases that hold any TEXT. It needs Linux."""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from baton.local.stack import connection_settings
from benchmarks.limits.conversations import Conversations
from benchmarks.limits.measuring import measured_stack
from benchmarks.report import Targets, table
from benchmarks.routes import callers, cases
from benchmarks.routes.coverage import missing
from benchmarks.routes.inputs import Inputs
from benchmarks.routes.timing import MAX_GROWTH, Timer, Times
from tests.kit.command import BATON
from tests.kit.isolation import ROOT, isolate
from tests.kit.node import node_module

WAYS = ("HTTP", "Python", "TypeScript")
STARTS = ["--help", "--version", "sessions list --help"]
STARTS += [f"{name} --help" for name in cases.NOTHING_GROWS]
_YARDSTICK, _START_RUNS = "import typer.rich_utils", 7


def start_seconds() -> dict[str, float]:
    """The least CPU time of a new process. They take turns, so that all meet the same load."""

    def once(arguments: list[str]) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(arguments, stdout=subprocess.DEVNULL, check=True)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    lines = {f"baton {it}": [*BATON, *it.split()] for it in STARTS}
    lines[_YARDSTICK] = [sys.executable, "-c", _YARDSTICK]
    rounds = [{name: once(line) for name, line in lines.items()} for _ in range(_START_RUNS)]
    return {name: min(it[name] for it in rounds) for name in lines}


def is_wanted(case: str) -> bool:
    return any(text in case for text in sys.argv[1:] or [""])


def measure(directory: Path, node: Any) -> tuple[dict[str, dict[str, Times]], dict[str, Times]]:
    with measured_stack(agent_module="tests.kit.agent") as meter:
        meter.rig.override(
            "", connection_settings(meter.rig.stack.emulator, ["github"]).environment()
        )
        made = Conversations(meter)
        timer = Timer(meter, [Inputs(meter, made, directory, it) for it in (1, 10)], node.pid())
        ways: tuple[Callable[[cases.Route, Inputs], callers.Call], ...] = (
            partial(callers.by_http, meter.http),
            callers.by_python,
            partial(callers.by_typescript, node),
        )

        def timed(lines: list[str]) -> dict[str, Times]:
            return {
                it: timer.times(it, partial(callers.by_command, it))
                for it in filter(is_wanted, lines)
            }

        meter.rig.director.otherwise = lambda request: json.dumps(request["messages"])[:2000]
        first = timed(cases.LISTINGS) | timed(cases.WITH_TURNS)
        with meter.unqueued():
            routes = {
                route.request: {
                    name: timer.times(
                        f"{route.request}, {name}", partial(way, route), first_use=name == WAYS[0]
                    )
                    for name, way in zip(WAYS, ways, strict=True)
                    if route.python or way is not callers.by_python
                }
                for route in cases.ROUTES
                if is_wanted(route.request)
            }
            return routes, first | timed(cases.COMMANDS)


def main() -> None:
    if absent := missing():
        sys.exit(f"benchmarks/routes/cases.py has no case for: {', '.join(absent)}")
    subprocess.run(["npm", "run", "--silent", "build"], cwd=ROOT, check=True)
    starts = start_seconds()
    with (
        tempfile.TemporaryDirectory() as directory,
        node_module(Path(__file__).with_name("call.mjs")) as node,
    ):
        routes, lines = measure(Path(directory), node)

    unit = "milliseconds of CPU, for the small input and for ten times as much"
    rows = ((f"`{name}`", *(it.get(way, "") for way in WAYS)) for name, it in routes.items())
    table(f"Routes: {unit}", ["", *WAYS], rows)
    table(
        f"Commands, once started: {unit}",
        ["", "baton"],
        ((f"`{n}`", it) for n, it in lines.items()),
    )
    table(
        "A new process", ["", "CPU seconds"], ((f"`{n}`", f"{it:.2f}") for n, it in starts.items())
    )

    targets = Targets()
    growth = {name: max(it.growth for it in found.values()) for name, found in routes.items()}
    for kind, found in (("route", growth), ("command", {n: it.growth for n, it in lines.items()})):
        if worst := max(found, key=found.__getitem__, default=None):
            targets.at_most(f"Any {kind}, at 10x the input: `{worst}`", found[worst], MAX_GROWTH)
    ratio = starts["baton --help"] / starts[_YARDSTICK]
    targets.at_most(f"`baton --help` ÷ `{_YARDSTICK}`", ratio, 1.5)
    targets.finish()


if __name__ == "__main__":
    isolate()
    main()
