"""The two sides take turns, around the same model, so that a busy machine slows both."""

import tempfile
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

import anyio
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from baton.local.model import Reply, scripted_model
from benchmarks.calls import agent
from benchmarks.report import Targets, table
from tests.kit.director import bash, call, cli_options, results
from tests.kit.isolation import isolate
from tests.kit.rig import Rig, rigged

ROUNDS, CALLS_IN_A_TURN, TURNS = 7, 12, 25
# Each has its limit, in multiples of the bare SDK's time.
CALLS: dict[str, tuple[float, Callable[[int], Reply]]] = {
    "`Read`": (2, lambda n: call("Read", file_path=f"note-{n}")),
    "`Glob`": (2, lambda n: call("Glob", pattern=f"*-{n}")),
    "`Write`": (4, lambda n: call("Write", file_path=f"new-{n}", content=uuid.uuid4().hex)),
    "An in-process tool": (4, lambda n: call("mcp__own__add", a=n, b=n)),
    "`Bash`": (6, lambda n: bash(f"echo {n}")),
}
WARM_TURNS = {
    "A warm turn": (0.75, "default"),
    "A warm turn, with a stdio server": (0.25, "with-a-server"),
}

Run = Callable[[str], None]


def sides(rig: Rig, model_url: str, directory: Path, name: str) -> dict[str, Run]:
    """Each runs a prompt in a new session of its own. The bare SDK resumes from local disk."""
    own, session = agent.AGENTS[name].options, rig.client.create_session(agent=name)
    chosen = {"tools": own.tools, "mcp_servers": own.mcp_servers}
    allowed = [*own.allowed_tools, "Write"]
    options = cli_options(model_url, directory / session.id, **chosen, allowed_tools=allowed)
    starts = iter([replace(options, session_id=session.id)])
    for number in range(CALLS_IN_A_TURN):
        session.put_file(f"note-{number}", note := b"A line.\n" * 20)
        Path(str(options.cwd), f"note-{number}").write_bytes(note)

    async def bare(prompt: str, options: ClaudeAgentOptions) -> None:
        async for message in query(prompt=prompt, options=options):
            assert not (isinstance(message, ResultMessage) and message.is_error)

    def baton(prompt: str) -> None:
        assert session.run(prompt).status == "completed"

    resumed = replace(options, resume=session.id)
    return {"bare": lambda prompt: anyio.run(bare, prompt, next(starts, resumed)), "baton": baton}


def seconds_of_calls(rig: Rig, run: Run, make: Callable[[int], Reply]) -> list[float]:
    """From the model's call to its next request."""

    def step(reply: Reply | str, _request: Any) -> Reply | str:
        asked.append(time.monotonic())
        return reply

    asked: list[float] = []
    replies: list[Reply | str] = [*map(make, range(CALLS_IN_A_TURN)), "done"]
    run(prompt := rig.plan(*(partial(step, it) for it in replies)))
    assert len(results(rig.director.requests[prompt][-1])) == CALLS_IN_A_TURN
    assert '"is_error": true' not in rig.director.saw(prompt)
    return [after - before for before, after in pairwise(asked)]


def measure(rig: Rig, new: Callable[[str], dict[str, Run]]) -> Iterator[tuple[str, str, float]]:
    settle = rig.stack.functions["dispatcher"].wait_until_idle
    for _ in range(ROUNDS):
        for name, (_, make) in CALLS.items():
            for side, run in new("default").items():
                settle()
                yield from ((name, side, it) for it in seconds_of_calls(rig, run, make))
    for name, (_, which) in WARM_TURNS.items():
        runs = new(which)
        for number in range(TURNS + 1):
            for side, run in runs.items():
                settle()
                started = time.monotonic()
                run(rig.plan())
                yield from [(name, side, time.monotonic() - started)] if number else []


def main(directory: Path) -> None:
    seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
    with (
        rigged(instrumented=False, agent_module=agent.__name__) as rig,
        scripted_model(rig.director) as url,
    ):
        for name, side, taken in measure(rig, partial(sides, rig, url, directory)):
            seconds[name, side].append(taken)
    targets, rows = Targets(), []
    for name, (limit, _) in {**CALLS, **WARM_TURNS}.items():
        bare, baton = (median(seconds[name, side]) for side in ("bare", "baton"))
        rows.append((name, f"{bare * 1000:.0f}", f"{baton * 1000:.0f}", len(seconds[name, "bare"])))
        targets.at_most(f"{name}, in the bare SDK's", baton / bare, limit)
    table("Median milliseconds", ["", "The bare SDK", "Baton", "Runs"], rows)
    targets.finish()


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as home:
        main(Path(home))
