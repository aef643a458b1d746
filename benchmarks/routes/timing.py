"""Timing a call on both inputs.

The measure is the CPU time of the caller and of the api and stream functions. The emulator's would
say nothing, since it reads a whole partition for each page.
"""

import gc
import os
import sys
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchmarks.limits.measuring import Meter
from benchmarks.routes.callers import Call
from benchmarks.routes.inputs import Inputs

MAX_GROWTH = 12
# Other work on the machine only ever adds time, so the least counts. A miss gets more runs.
_RUNS, _MOST_RUNS = 2, 6


class Times(NamedTuple):
    small: float
    large: float

    @property
    def growth(self) -> float:
        return self.large / self.small

    def __str__(self) -> str:
        return f"{self.small * 1000:,.0f} → {self.large * 1000:,.0f} ({self.growth:.1f}x)"


class Timer:
    def __init__(self, meter: Meter, sizes: Sequence[Inputs], node_pid: int) -> None:
        self._meter, self._sizes, self._callers = meter, sizes, (os.getpid(), node_pid)

    def times(
        self, name: str, prepare: Callable[[Inputs], Call], *, first_use: bool = True
    ) -> Times:
        """The inputs take turns, so a run never finds what the one before it has kept."""
        started = time.monotonic()
        if first_use:  # it may import something
            self._seconds(prepare(self._sizes[0]))
        runs: list[Times] = []
        while True:
            large, small = (self._seconds(prepare(it)) for it in reversed(self._sizes))
            runs.append(Times(small, large))
            best = Times(*map(min, zip(*runs, strict=True)))
            if len(runs) >= (_RUNS if best.growth <= MAX_GROWTH else _MOST_RUNS):
                print(f"{name}: {best}, in {time.monotonic() - started:.1f} s", file=sys.stderr)
                return best

    def _seconds(self, call: Call) -> float:
        self._meter.settle()
        gc.freeze()  # or this process would now and then pay to look through all of the inputs
        before = self._used()
        call()
        return sum(now - before.get(pid, 0) for pid, now in self._used().items())

    def _used(self) -> dict[int, float]:
        functions = self._meter.rig.stack.functions
        pids = (*self._callers, *functions["api"].pids(), *functions["stream"].pids())
        # Linux's clock of a process, as `clock_getcpuclockid` names it. /proc counts only ticks.
        return {pid: time.clock_gettime(~pid << 3 | 2) for pid in pids}
