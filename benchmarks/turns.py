"""How long a cold start, streamed text, a cancel and a crash take, and how much memory."""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from baton.local.model import Reply
from benchmarks.metered import stored
from benchmarks.report import Targets, table
from infra.bundling import bundle
from tests.kit.director import PID_OF_JOB, bash
from tests.kit.isolation import isolate
from tests.kit.machine import NATIVE
from tests.kit.rig import Rig, alive, eventually, lines, rigged

COLD_RUNS = 7
READY = "from lambdas.worker import handler; handler.executable.cli_path()"


def seconds_to_run(program: str, built_bundle: Path) -> float:
    """In a new process, with an empty /tmp and no time spent on exiting."""
    with tempfile.TemporaryDirectory() as empty:
        command = [sys.executable, "-SBc", f"{program}; import os; os._exit(0)"]
        started = time.time()
        subprocess.run(command, cwd=built_bundle, env=os.environ | {"TMPDIR": empty}, check=True)
        return time.time() - started


def cold_starts() -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = defaultdict(list)
    programs = {
        "Bare `import claude_agent_sdk`": ("worker", "import claude_agent_sdk"),
        "Cold worker: imports, and unpacking the CLI": ("worker", READY),
        "Cold api: imports": ("api", "import lambdas.api.handler"),
    }
    bundles = {"worker": bundle("worker", NATIVE), "api": bundle("api", NATIVE)}
    for _ in range(COLD_RUNS):
        for name, (where, program) in programs.items():
            seconds[name].append(seconds_to_run(program, bundles[where]))
    return seconds


def text_delays(rig: Rig, count: int) -> list[float]:
    """For each word, from leaving the model to reaching the client."""

    def think(_request: object) -> Reply:
        time.sleep(2)  # long enough for a follower to have slowed its polls
        return reply

    sent: dict[str, float] = {}
    words = " ".join(f"w{n}" for n in range(count))
    reply = Reply(words, seconds_per_word=0.02, on_word=lambda w: sent.update({w: time.time()}))
    session = rig.session()
    return [
        time.time() - (sent.get(f" {word}") or sent[word])
        for event in session.stream(session.send(rig.plan(think)))
        if event.type == "text_delta"
        for word in event.data["text"].split()
    ]


def interruption(rig: Rig, directory: Path, *, crash: bool) -> float:
    """From a cancel until a tool's child is dead, or from a SIGKILL until the turn completes."""
    session, pids = rig.session(), directory / str(uuid.uuid4())
    turn = session.send(rig.plan(bash(f"sleep 600 & echo {PID_OF_JOB} > {pids}; wait"), "done"))
    [pid] = eventually(lambda: lines(pids))
    started = time.time()
    if crash:
        rig.busy_worker().kill()
        assert session.wait(turn).status == "completed"
        return time.time() - started
    session.cancel(turn)
    eventually(lambda: not alive(pid))
    seconds = time.time() - started
    session.wait(turn)
    return seconds


def peak_mb_on_a_large_session(rig: Rig) -> float:
    """The resident memory of the worker and its CLI, all 10 MB of history still in context."""
    large = rig.session()
    rig.complete(large, bash("true"), "done")
    entries = list(large.transcript())
    template = next(each for each in entries if each["type"] == "user")
    parent = next(each["uuid"] for each in reversed(entries) if "parentUuid" in each)
    reply = next(each for each in reversed(entries) if each["type"] == "assistant")
    more = []
    for number in range(2000):
        text = [{"type": "text", "text": os.urandom(2250).hex()}]
        like = reply if number % 2 else template
        message = {**like["message"], "content": text, "id": f"msg_{number}"}
        more.append({**like, "uuid": str(uuid.uuid4()), "parentUuid": parent, "message": message})
        parent = more[-1]["uuid"]
    more.append({"type": "last-prompt", "leafUuid": parent, "sessionId": large.id})
    assert len(json.dumps(more)) >= 10e6
    # An import would lose the replies' token counts, and the CLI would then compact it.
    stored(rig, large.id).append(more)
    rig.replace_workers()
    turn, peak = large.send(prompt := rig.plan(bash("true"), "done")), 0
    while not large.turn(turn.turn_id).status.final:
        with suppress(psutil.Error):
            workers = [psutil.Process(pid) for pid in rig.stack.functions["worker"].pids()]
            family = [each for it in workers for each in (it, *it.children(recursive=True))]
            peak = max(peak, sum(each.memory_info().rss for each in family))
    assert len(rig.director.saw(prompt)) > 9e6
    return peak / 1e6


def main(directory: Path) -> None:
    seconds, targets = cold_starts(), Targets()
    with rigged(instrumented=False, allowed_tools=("Bash",), share=[directory]) as rig:
        seconds["Text, from model to client"] = text_delays(rig, 300)
        seconds["The first word"] = [text_delays(rig, 10)[0] for _ in range(7)]
        for name, crash in (("Cancel", False), ("Crash recovery", True)):
            seconds[name] = [interruption(rig, directory, crash=crash) for _ in range(3)]
        peak_mb = peak_mb_on_a_large_session(rig)
    rows = ((name, f"{median(it):.3f}", f"{max(it):.3f}", len(it)) for name, it in seconds.items())
    table("Seconds", ["", "Median", "Slowest", "Runs"], rows)

    def typical(start: str) -> float:
        return next(median(runs) for name, runs in seconds.items() if name.startswith(start))

    targets.at_most("Cold worker, in bare imports", typical("Cold worker") / typical("Bare `"), 2)
    targets.at_most("Seconds for text to arrive", typical("Text"), 0.3)
    targets.at_most("Seconds for the first word", typical("The first word"), 0.15)
    targets.at_most("Seconds to cancel", max(seconds["Cancel"]), 2)
    targets.at_most("Seconds to recover", max(seconds["Crash recovery"]), 30)
    targets.at_most("MB of worker and CLI on a 10 MB session", peak_mb, 600)
    targets.finish()


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as home:
        main(Path(home))
