"""Polls a running turn's record for a cancel, a steering prompt or the loss of the lease."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lambdas.turns import changes
from lambdas.turns.models import Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.reader import Look
from lambdas.turns.transcript import steering
from lambdas.worker.interfaces import TurnRecord
from store_adapter import StoreUnavailableError

POLL_SECONDS = 0.4
# A quick tool's two hooks share one look.
_FRESH_SECONDS = 0.05


class TurnPoller:
    def __init__(self, record: TurnRecord, heard: set[str], cancel: Callable[[], None]) -> None:
        """`heard` names the steering turns whose prompts the transcript holds already."""
        self._record = record
        self._cancel = cancel
        self._delivered = set(heard)
        self._steering = asyncio.Lock()
        self._latest: tuple[float, Look] | None = None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(StoreUnavailableError):
                await self.look()

    async def look(self, *, exact: bool = False) -> Look:
        began = time.monotonic()
        if self._latest and not exact and began < self._latest[0] + _FRESH_SECONDS:
            return self._latest[1]
        if (seen := await self._record.look(exact=exact)).cancelled:
            self._cancel()
        self._latest = began, seen
        return seen

    async def release(self, call_id: str) -> None:
        """Record that a deferred call is about to run. A cancel is either before this or after."""
        turn = await self._record.change(partial(changes.release, call_id=call_id))
        if call_id not in turn.released_calls:
            self._cancel()

    async def steering_note(self) -> str | None:
        """The prompts that have come since the last tool boundary, worded for the model.

        Only the transcript says whether they arrived: if it does not, they are delivered again.
        """
        async with self._steering:
            seen = await self.look()
            if seen.cancelled or self._delivered.issuperset(seen.ledger.steering):
                return None
            prompts: dict[str, str] = {}
            for other in await self._claim():
                if other.turn_id not in self._delivered and not other.cancel_requested:
                    if not steering.fits(more := {**prompts, other.turn_id: str(other.prompt)}):
                        break
                    prompts = more
            self._delivered.update(prompts)
            return steering.worded(prompts) if prompts else None

    async def _claim(self) -> list[Turn]:
        claimed: list[Turn] = []

        def join(queue: TurnQueue, turn: Turn) -> TurnQueue:
            queue = changes.join(queue, turn)
            claimed[:] = (each for each in queue.steering if each.joined == turn.turn_id)
            return queue

        await self._record.change(join)
        return claimed
