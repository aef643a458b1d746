"""What the model costs for a conversation that pauses, under each lifetime of its prompt cache.

`python -m benchmarks.bill.pauses` runs this part alone.
"""

import random
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise
from typing import NamedTuple

from baton.local.model import ModelRequest, Reply
from baton.template.agent import definition
from benchmarks.bill.turn import BYTES_PER_TOKEN
from benchmarks.recording import three_tools
from benchmarks.report import Targets, table
from lambdas.authoring import Agent
from tests.kit.director import call
from tests.kit.isolation import isolate
from tests.kit.rig import PATIENCE, Rig, rigged

TURNS = 10
_PER_1000 = 1000 / TURNS
_GATED = "mcp__baton__count_words"
_DEFAULT = Agent(definition.OPTIONS, needs_approval={_GATED})
AGENTS = {it: replace(_DEFAULT, cache_lifetime=it) for it in ("5m", "1h")}


class Pace(NamedTuple):
    """Minutes before each prompt, and before the approval of one call in the middle turn."""

    answer: int
    approval: int = 0

    def __str__(self) -> str:
        approval = f", and one approval after {self.approval}" if self.approval else ""
        return f"Answers after {self.answer} min{approval}"


BRISK, SLOW, ABSENT, APPROVING = Pace(1), Pace(10), Pace(90), Pace(1, approval=20)


class Bill(NamedTuple):
    usd: float
    rewritten_bytes: int
    """Of all that one request sent, what the next did not read from the cache."""


Bills = dict[Pace, dict[str, Bill]]
"""By pace, and then by lifetime."""


def conversation(rig: Rig, lifetime: str, pace: Pace, *, busy: bool) -> Bill:
    """If `busy`, other sessions keep the agent's tools and system prompt in the cache."""

    def pause(minutes: int) -> None:
        rig.stack.advance(timedelta(minutes=minutes))
        if busy and minutes >= 5:
            rig.complete(rig.client.create_session(agent=lifetime))

    pause(120)  # nothing is left of the conversation before
    session, dice = rig.client.create_session(agent=lifetime), random.Random(1)
    usd, requests = 0.0, []
    for number in range(TURNS):
        steps = three_tools(dice)
        if waits := pace.approval and number == TURNS // 2:
            steps.insert(1, call(_GATED, text="one two"))
        turn = session.run(prompt := rig.plan(*map(_billed_by_size, steps)), timeout=PATIENCE)
        if waits:
            pause(pace.approval)
            session.allow(turn)
            turn = session.wait(turn, timeout=PATIENCE)
        assert turn.status == "completed", turn
        usd += turn.cost_usd
        requests += rig.director.requests[prompt]
        pause(pace.answer)
    rewritten = (last.total_bytes - it.cached_bytes for last, it in pairwise(requests))
    return Bill(usd, sum(rewritten))


def _billed_by_size(step: Reply | str) -> Callable[[ModelRequest], Reply]:
    reply = replace(Reply(step) if isinstance(step, str) else step, cache_in_usage=True)
    return lambda request: replace(reply, input_tokens=request.total_bytes // BYTES_PER_TOKEN)


def show_pauses(targets: Targets) -> None:
    with rigged(agent_module="benchmarks.bill.pauses", allowed_tools=("Bash",)) as rig:
        busy, quiet = _bills(rig, busy=True), _bills(rig, busy=False)
    _show("The model, while other sessions keep the tools and system prompt cached", busy)
    _show("The model, for a session that is alone", quiet)
    default, rows = _DEFAULT.cache_lifetime, [*busy.values(), *quiet.values()]
    worst = {
        lifetime: max(row[lifetime].usd / min(it.usd for it in row.values()) for row in rows)
        for lifetime in AGENTS
    }
    cells = ((lifetime, f"{it:.2f}") for lifetime, it in worst.items())
    table("At its worst pace, each lifetime costs", ["", "Times the other"], cells)
    regret = worst[default] / min(worst.values())
    targets.at_most("The default lifetime's worst case over the better one's", regret, 1)
    slow = _PER_1000 * busy[SLOW][default].usd
    targets.at_most("The model's dollars for 1,000 turns, 10 minutes apart", slow, 15.5)
    alive = [(BRISK, "5m"), (BRISK, "1h"), (SLOW, "1h"), (APPROVING, "1h")]
    lost = sum(
        it[pace][lifetime].rewritten_bytes for it in (busy, quiet) for pace, lifetime in alive
    )
    targets.at_most("Bytes that a resume or an approval loses from a live cache", lost, 0)


def _bills(rig: Rig, *, busy: bool) -> Bills:
    return {
        pace: {lifetime: conversation(rig, lifetime, pace, busy=busy) for lifetime in AGENTS}
        for pace in (BRISK, SLOW, ABSENT, APPROVING)
    }


def _show(title: str, bills: Bills) -> None:
    extra = {pace: it["1h"].usd - it["5m"].usd for pace, it in bills.items()}
    rows = (
        (
            pace,
            *(f"${_PER_1000 * it.usd:.2f}" for it in row.values()),
            f"{extra[pace] / row['5m'].usd:+.0%}",
        )
        for pace, row in bills.items()
    )
    table(title, ["1,000 turns", *AGENTS, "The hour adds"], rows)
    share = extra[BRISK] / (extra[BRISK] - extra[SLOW])
    print(f"\nThey cost the same if {share:.0%} of answers take 10 minutes, and the rest 1.")


if __name__ == "__main__":
    isolate()
    show_pauses(targets := Targets())
    targets.finish()
