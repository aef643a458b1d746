"""What one typical turn uses in every function and of the model, and what an idle tab costs."""

import random
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from baton.local.model import Reply
from baton_client import Session
from baton_client.models import Turn
from benchmarks import prices
from benchmarks.meter import usd
from benchmarks.metered import Measurement, Metered, memory_mib
from benchmarks.recording import three_tools
from benchmarks.report import table
from lambdas.sandbox.processes import POLL_SECONDS
from tests.kit.director import bash, call
from tests.kit.rig import eventually

EARLIER_TURNS = 9
THINKING_SECONDS = 2
ANSWER = Reply(" ".join(["word"] * 150), seconds_per_word=0.025)
BYTES_PER_TOKEN = 4
DAY = 86_400


def _billed_by_size(step: Reply) -> Callable[[Any], Reply]:
    """The reply comes after a pause, and reports the request's tokens and the cache's share."""

    def think(request: Any) -> Reply:
        time.sleep(THINKING_SECONDS)
        tokens = request.total_bytes // BYTES_PER_TOKEN
        return replace(step, input_tokens=tokens, cache_in_usage=True)

    return think


def typical_turn(
    stack: Metered, session: Session, delivered: Callable[[int], bool] = lambda _turns: True
) -> tuple[Measurement, Turn]:
    """A session's tenth turn, followed live. `delivered` says if so many turns' webhooks came."""
    dice, rig = random.Random(1), stack.rig
    for _ in range(EARLIER_TURNS):
        list(session.stream(session.send(rig.plan(*three_tools(dice)))))
    prompt = rig.plan(*map(_billed_by_size, [*three_tools(dice)[:3], ANSWER]))
    eventually(lambda: delivered(EARLIER_TURNS))
    with stack.measure() as measured:
        events = list(session.stream(sent := session.send(prompt)))
        eventually(lambda: delivered(EARLIER_TURNS + 1))
    streamed = "".join(event.data["text"] for event in events if event.type == "text_delta")
    turn = session.turn(sent.turn_id)
    assert streamed == turn.result == ANSWER.text
    return measured, turn


def turn_without_commands(stack: Metered, session: Session) -> Measurement:
    """The same turn, with `Read` and `Grep` in place of its two commands."""
    session.put_file("source.py", Path(random.__file__).read_bytes())
    _, write, *_ = three_tools(random.Random(2))
    read = call("Read", file_path="source.py", offset=200, limit=41)
    grep = call("Grep", pattern="def ", path="source.py", output_mode="content", head_limit=15)
    stack.rig.complete(session)
    with stack.measure() as measured:
        prompt = stack.rig.plan(*map(_billed_by_size, [read, write, grep, ANSWER]))
        list(session.stream(session.send(prompt)))
    assert '"is_error": true' not in stack.rig.director.saw(prompt)
    return measured


def show_commands(stack: Metered, session: Session) -> None:
    """The same turn, but its three tools are commands that work for a second and save a file."""
    rig, rows = stack.rig, []
    environment = memory_mib("sandbox") / 1024 * prices.TENANT_ENVIRONMENT_USD_PER_GB
    for name, charge in (("Warm", 0), ("New", environment)):
        if charge:
            rig.stack.functions["sandbox"].recycle()
        steps = [bash(f"sleep 1; date +%N > result-{it}") for it in range(3)]
        with stack.measure() as measured:
            list(session.stream(session.send(rig.plan(*map(_billed_by_size, [*steps, ANSWER])))))
        runs, charges = measured.invocations["sandbox"], measured.charges()
        # The sandbox's own requests are polls for a cancel, which no meter sees.
        polls = sum(it // POLL_SECONDS for it in runs) * prices.USD[prices.S3_READS]
        own = usd(it for it in charges if it.record == "sandbox") + polls + charge
        total = usd(charges) + polls + charge
        rows.append(
            (name, len(runs), f"{sum(runs):.2f}", f"${1000 * own:.3f}", f"${1000 * total:.3f}")
        )
    headings = ["Sandbox", "Invocations", "Seconds", "1,000 turns: the sandbox", "In all"]
    table("A turn with three commands of a second each", headings, rows)


def idle_tab_usd(stack: Metered, session: Session) -> float:
    """A day of an `EventSource` on a session where nothing happens, from one of its rounds."""
    seen = {"Last-Event-ID": str(session.info().last_event_id)}
    with stack.measure() as measured:
        reply = stack.rig.http.get(f"/sessions/{session.id}/stream", headers=seen)
    [pause] = re.findall(r"^retry: (\d+)", reply.raise_for_status().text, re.MULTILINE)
    round_seconds: float = reply.elapsed.total_seconds() + int(pause) / 1000
    return usd(measured.charges()) * DAY / round_seconds


def show(title: str, measured: Measurement) -> None:
    runs = sorted(measured.invocations.items())
    table(
        title,
        ["Function", "MiB", "Invocations", "Seconds"],
        ((name, memory_mib(name), len(each), f"{sum(each):.2f}") for name, each in runs),
    )
    kinds = defaultdict(list)
    for request in measured.requests:
        records = ", ".join(dict.fromkeys(charge.record for charge in request.charges))
        kinds[request.function, request.operation, records].append(request)
    rows = (
        (*kind, len(alike), f"{sum(charge.amount for it in alike for charge in it.charges):g}")
        for kind, alike in sorted(kinds.items())
    )
    table("Its requests", ["Function", "Request", "Records", "Count", "Units"], rows)

    units = (prices.WRITE_UNITS, prices.READ_UNITS)
    records_used: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys(units, 0))
    for charge in measured.charges():
        if charge.unit in units:
            records_used[charge.record][charge.unit] += charge.amount
    cells = ((name, *(f"{n:g}" for n in it.values())) for name, it in sorted(records_used.items()))
    table("By record", ["", *units], cells)

    used = measured.used().items()
    bill = [(unit, f"{n:.4g}", f"${1000 * n * prices.USD[unit]:.3f}") for unit, n in used if n]
    total = ("Total", "", f"${1000 * usd(measured.charges()):.3f}")
    table("The bill", ["", "One turn", "1,000 turns"], [*bill, total])


def show_model(turn: Turn) -> None:
    tokens = turn.usage
    sent = tokens.input_tokens + tokens.cache_creation_input_tokens + tokens.cache_read_input_tokens
    row = sent, f"{tokens.cache_read_input_tokens / sent:.0%}", tokens.output_tokens
    headings = ["Input tokens", "From the cache", "Output tokens", "1,000 turns"]
    table("The model, for the same turn", headings, [(*row, f"${1000 * turn.cost_usd:.2f}")])
