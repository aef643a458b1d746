"""A clock that a test can move forward, for the functions, the queues and the schedules."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Protocol

from baton.local.emulator import Emulator
from baton.local.processes.functions import Function
from baton_client import BatonError


class Trigger(Protocol):
    deliveries: int
    """How many it has finished."""

    def flush(self, timeout: float) -> None:
        """Deliver what is due, and wait for the deliveries that are under way."""


class Clock:
    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._offset = timedelta()
        self.triggers: list[Trigger] = []

    def now(self) -> datetime:
        return datetime.now(UTC) + self._offset

    def advance(self, by: timedelta, functions: Sequence[Function], timeout: float) -> None:
        if by < timedelta():
            raise BatonError("The clock only moves forward.")
        # A jump under a running worker would end its lease, and count as a crash.
        self._settle(timeout)
        # The functions go first. One that got a timer too early would put it off again.
        for function in functions:
            function.clock_offset += by.total_seconds()
        self._emulator.call("Baton.MoveClock", Seconds=by.total_seconds())
        self._offset += by
        self._settle(timeout)

    def _settle(self, timeout: float) -> None:
        """One delivery can cause another, so this goes on until a whole round has made none."""
        give_up, before = time.monotonic() + timeout, None
        while (count := sum(each.deliveries for each in self.triggers)) != before:
            before = count
            for trigger in self.triggers:
                trigger.flush(give_up - time.monotonic())
            if time.monotonic() >= give_up:
                raise BatonError(f"The local stack was still busy after {timeout:g} seconds.")
