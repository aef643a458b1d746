"""A session's turns and events: the records, not the queue, hold order and truth."""

import re
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from lambdas.turns.models import Event, EventType, Ledger, Prompt, Turn, timestamp
from lambdas.turns.states import Status
from store_adapter import (
    CorruptSessionError,
    Put,
    Record,
    RecordConflictError,
    Records,
    StoreUnavailableError,
    attempts,
    settled,
)
from store_adapter.keys import encode

T = TypeVar("T")

TURN_ID = r"([0-9]{6})-[0-9a-f]{12}"
EVENTS_PER_COMMIT = 90
LEDGER = "ledger"


class Happening(NamedTuple):
    """An event that has no number yet."""

    type: EventType
    data: dict[str, Any]


class QueueFullError(Exception):
    pass


class KeyReusedError(Exception):
    pass


def new_ledger(workspace_id: str, origin: str | None = None) -> Ledger:
    return Ledger(workspace_id=workspace_id, created_at=timestamp(), origin=origin)


def accepting(
    ledger: Ledger, prompt: Prompt, correlation_id: str
) -> tuple[Ledger, Turn, list[Put]]:
    """Add a turn to the end of the line: the new ledger, the turn, and the records to write."""
    turn = Turn(
        turn_id=f"{ledger.turns + 1:06d}-{secrets.token_hex(6)}",
        status=Status.QUEUED,
        created_at=timestamp(),
        events_after=ledger.events,
        correlation_id=correlation_id,
    )
    ledger = ledger.but(turns=ledger.turns + 1, unfinished=[*ledger.unfinished, turn.turn_id])
    ledger, events = _numbering(ledger, turn.turn_id, [_announcement(turn)])
    record = Put(_turn_name(turn.turn_id), turn.model_dump(), expect=None)
    return ledger, turn, [record, Put(f"prompt/{turn.turn_id}", prompt), *events]


class TurnBook:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._lock = threading.Lock()
        self._written: tuple[Ledger, str | None] | None = None

    def ledger(self) -> Ledger:
        return self._read_ledger()[0]

    def turn(self, turn_id: str) -> Turn | None:
        record = self.records.get(_turn_name(turn_id)) if re.fullmatch(TURN_ID, turn_id) else None
        return Turn(**record.value) if record and record.value["turn_id"] == turn_id else None

    def turns(self, after: str | None, page_size: int) -> Iterator[Turn]:
        found = self.records.scan("turn/", after=after and _turn_name(after), page_size=page_size)
        return (Turn(**record.value) for record in found)

    def oldest_unfinished(self) -> tuple[Ledger, Turn | None]:
        ledger = self.ledger()
        if not ledger.unfinished:
            return ledger, None
        return ledger, Turn(**self._required(_turn_name(ledger.unfinished[0])).value)

    def prompt(self, turn_id: str) -> Prompt:
        prompt: Prompt = self._required(f"prompt/{turn_id}").value
        return prompt

    def events(self, after: int, page_size: int) -> Iterator[Event]:
        found = self.records.scan("event/", after=_event_name(after), page_size=page_size)
        for expected, record in enumerate(found, start=after + 1):
            if record.name != _event_name(expected):
                return  # a query can see part of a transaction; the next one sees the rest
            yield Event(**record.value)

    def accept(
        self, prompt: Prompt, correlation_id: str, *, limit: int, key: str | None, digest: str
    ) -> tuple[Turn, bool]:
        """Queue a turn, once for each `key`. Returns it, and whether it is new."""

        def attempt() -> tuple[Turn, bool]:
            ledger, revision = self._read_ledger()
            if key and (seen := self.records.get(f"key/{encode(key)}")):
                if seen.value["digest"] != digest:
                    raise KeyReusedError
                return Turn(**self._required(_turn_name(seen.value["turn_id"])).value), False
            if len(ledger.unfinished) >= limit:
                raise QueueFullError
            ledger, turn, puts = accepting(ledger, prompt, correlation_id)
            if key:
                receipt = {"turn_id": turn.turn_id, "digest": digest}
                puts.append(Put(f"key/{encode(key)}", receipt, expect=None))
            self._commit(ledger, revision, puts)
            return turn, True

        return self._until_committed(attempt)

    def change(self, turn_id: str, decide: Callable[[Turn], Turn]) -> Turn:
        """Replace a turn with what `decide` makes of it. `decide` runs again after a lost race."""

        def attempt() -> Turn:
            ledger, revision = self._read_ledger()
            record = self._required(_turn_name(turn_id))
            before = Turn(**record.value)
            after = decide(before)
            if after == before:
                return before
            ledger = ledger.but(
                unfinished=[t for t in ledger.unfinished if t != turn_id or not after.status.final],
                cost_usd=round(ledger.cost_usd + after.cost_usd - before.cost_usd, 9),
                active_seconds=ledger.active_seconds + after.active_seconds - before.active_seconds,
            )
            news = [_announcement(after)] if after.status != before.status else []
            ledger, events = _numbering(ledger, turn_id, news)
            put = Put(record.name, after.model_dump(), expect=record.revision)
            self._commit(ledger, revision, [put, *events])
            return after

        return self._until_committed(attempt)

    def publish(self, turn_id: str, happenings: Sequence[Happening]) -> None:
        """Add up to `EVENTS_PER_COMMIT` events. With no other writer, this is one request."""

        def attempt() -> None:
            ledger, revision = self._written or self._read_ledger()
            ledger, events = _numbering(ledger, turn_id, happenings)
            self._commit(ledger, revision, events)

        self._until_committed(attempt)

    def _read_ledger(self) -> tuple[Ledger, str | None]:
        if record := self.records.get(LEDGER):
            return Ledger(**record.value), record.revision
        # The session was written with the plain store, and has had no turn yet.
        return new_ledger(self.records.generation), None

    def _commit(self, ledger: Ledger, revision: str | None, puts: list[Put]) -> None:
        self._written = None
        self._written = (
            ledger,
            self.records.commit(Put(LEDGER, ledger.model_dump(), revision), *puts),
        )

    def _until_committed(self, attempt: Callable[[], T]) -> T:
        with self._lock:
            for _ in attempts(15):
                with suppress(RecordConflictError):
                    return attempt()
        raise StoreUnavailableError("Too many requests are changing this session. Try again.")

    def _required(self, name: str) -> Record:
        def read() -> Record:
            if record := self.records.get(name):
                return record
            self.records.verify()
            raise CorruptSessionError(f"The session's record {name} is missing")

        return settled(read)


def _announcement(turn: Turn) -> Happening:
    return Happening("turn", turn.model_dump(include={"status", "error", "pending", "cost_usd"}))


def _numbering(
    ledger: Ledger, turn_id: str, happenings: Sequence[Happening]
) -> tuple[Ledger, list[Put]]:
    events = [
        Event(id=number, type=kind, turn_id=turn_id, created_at=timestamp(), data=data)
        for number, (kind, data) in enumerate(happenings, start=ledger.events + 1)
    ]
    puts = [Put(_event_name(event.id), dict(event), expect=None) for event in events]
    return ledger.but(events=ledger.events + len(events)), puts


def _turn_name(turn_id: str) -> str:
    return f"turn/{turn_id.partition('-')[0]}"


def _event_name(number: int) -> str:
    return f"event/{number:012d}"
