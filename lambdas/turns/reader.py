"""Reading a session's turns and events, and polling for more."""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from lambdas.turns import layout, log, old_formats
from lambdas.turns.layout import LEDGER, PROFILE, TOOLS, TURN_ID, new_ledger, turn_name
from lambdas.turns.models import ClientTool, Event, Ledger, Profile, Turn, text_of
from store_adapter import CorruptSessionError, Record, Records, settled

# Out of step with a worker's writes of text, or every one of them could wait a whole pause.
POLL_SECONDS = 0.11
_IDLE_POLL_SECONDS = 0.5
# A deleted session's ledger stays until the janitor comes, so a poller reads the head as well.
_VERIFY_SECONDS = 5


class Look(NamedTuple):
    """What callers have asked of a running turn."""

    cancelled: bool
    ledger: Ledger


class TurnReader:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._verified_at = time.monotonic()

    def ledger(self, *, consistent: bool = True) -> Ledger:
        return self._ledger_of(self.records.get(LEDGER, consistent=consistent))

    def profile(self) -> tuple[Profile, list[ClientTool]]:
        found = {name: it.value for name, it in self.records.get_many([PROFILE, TOOLS]).items()}
        return Profile(**found.get(PROFILE, {})), [ClientTool(**it) for it in found.get(TOOLS, [])]

    def turn(self, turn_id: str) -> Turn | None:
        record = self.records.get(turn_name(turn_id)) if re.fullmatch(TURN_ID, turn_id) else None
        return self._turn_of(record) if record and record.value["turn_id"] == turn_id else None

    def posted_with(self, key: str) -> Turn | None:
        receipt = self.records.get(layout.key_name(key))
        return self.turn(receipt.value["turn_id"]) if receipt else None

    def turns(self, after: str | None, page_size: int, *, reverse: bool = False) -> Iterator[Turn]:
        start = after and turn_name(after)
        found = self.records.scan("turn/", after=start, page_size=page_size, reverse=reverse)
        return map(self._turn_of, found)

    def events(self, after: int, ledger: Ledger | None = None) -> Iterator[Event]:
        """Pass `ledger` if it was just read, to save a request."""
        return log.read(self.records, ledger or self.ledger(), after)

    def look(self, turn_id: str, *, exact: bool = False) -> Look:
        """The worker's poll, at half a read unit. Raises once the lease is lost.

        An `exact` look misses nothing that was acknowledged before it began.
        """
        self._verify(at_once=exact)
        ledger = self.ledger(consistent=exact)
        # A stale ledger may be from before this turn was even accepted.
        over = ledger.turns >= int(turn_id[:6]) and turn_id not in ledger.unfinished
        return Look(over or ledger.cancelling == turn_id, ledger)

    def poll(self, seconds: float) -> Iterator[Ledger]:
        """The ledger now, and again after each short pause, for `seconds`."""
        started = time.monotonic()
        yield (ledger := self.ledger())
        while (elapsed := time.monotonic() - started) < seconds:
            # Quick at first, since a caller that has just acted expects a change.
            slowest = _IDLE_POLL_SECONDS if ledger.idle else POLL_SECONDS
            time.sleep(min(0.01 + elapsed / 10, slowest))
            self._verify()
            yield (ledger := self.ledger(consistent=False))

    def _ledger_of(self, record: Record | None) -> Ledger:
        if record:
            return old_formats.ledger(
                record.value, lambda turn_id: Turn(**self._required(turn_name(turn_id)).value)
            )
        # Unless it is gone, the session was written with the plain store and has had no turn yet.
        self.records.verify()
        return new_ledger(self.records.generation, Profile())

    def _turn_of(self, record: Record) -> Turn:
        turn = Turn(**record.value)
        if turn.prompt is not None:
            return turn
        return turn.but(prompt=text_of(self._required(layout.prompt_name(turn.turn_id)).value))

    def _verify(self, *, at_once: bool = False) -> None:
        if at_once or time.monotonic() > self._verified_at + _VERIFY_SECONDS:
            self._verified_at = time.monotonic()
            self.records.verify()

    def _required(self, name: str) -> Record:
        def read() -> Record:
            if record := self.records.get(name):
                return record
            self.records.verify()
            raise CorruptSessionError(f"The session's record {name} is missing")

        return settled(read)
