"""What reaches a turn from outside while it runs: a cancel, a steering prompt, a take-over."""

import asyncio
from contextlib import suppress
from functools import partial

from anyio.to_thread import run_sync

from lambdas.turns import changes, steering
from lambdas.turns.book import TurnBook
from lambdas.turns.line import Line
from lambdas.turns.models import Turn
from lambdas.turns.reader import Look
from lambdas.worker.brake import Brake
from lambdas.worker.outcome import Stop
from store_adapter import StoreUnavailableError

POLL_SECONDS = 0.4


class Watch:
    def __init__(self, book: TurnBook, turn_id: str, brake: Brake, heard: set[str]) -> None:
        """`heard` names the steering turns whose prompts the transcript holds already."""
        self._book = book
        self._turn_id = turn_id
        self._brake = brake
        self._delivered = set(heard)
        self._steering = asyncio.Lock()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(POLL_SECONDS)
            with suppress(StoreUnavailableError):
                await self.look()

    async def look(self, *, exact: bool = False) -> Look:
        look = partial(self._book.look, self._turn_id, exact=exact)
        seen = await run_sync(look, abandon_on_cancel=True)
        if seen.cancelled:
            self._brake.pull(Stop.CANCELLED)
        return seen

    async def release(self, call_id: str) -> None:
        """Record that a deferred call is about to run. A cancel is either before this or after."""

        def released(line: Line, turn: Turn) -> Line:
            if turn.cancel_requested or call_id in turn.released_calls:
                return line
            return changes.note(line, turn, released_calls=[*turn.released_calls, call_id])

        turn = await run_sync(self._book.apply, released, self._turn_id)
        if call_id not in turn.released_calls:
            self._brake.pull(Stop.CANCELLED)

    async def steering_note(self) -> str | None:
        """The prompts that have come since the last tool boundary, worded for the model.

        Only the transcript says whether they arrived: if it does not, they are delivered again.
        """
        async with self._steering:
            if self._delivered.issuperset((await self.look()).steering) or self._brake.stop:
                return None
            prompts: dict[str, str] = {}
            for other in await run_sync(self._claim):
                if other.turn_id not in self._delivered and not other.cancel_requested:
                    if not steering.fits(more := {**prompts, other.turn_id: str(other.prompt)}):
                        break
                    prompts = more
            self._delivered.update(prompts)
            return steering.worded(prompts) if prompts else None

    def _claim(self) -> list[Turn]:
        claimed: list[Turn] = []

        def join(line: Line, turn: Turn) -> Line:
            line = changes.join(line, turn)
            claimed[:] = (each for each in line.steering if each.joined == turn.turn_id)
            return line

        self._book.apply(join, self._turn_id)
        return claimed
