"""A session's queue of turns as an immutable value. Each change returns a new one. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from lambdas.runtime.times import timestamp
from lambdas.turns.models import EventType, Ledger, Row, Turn
from lambdas.turns.states import Status


class NewEvent(NamedTuple):
    """An event that has no number yet."""

    type: EventType
    data: dict[str, Any]
    at: float | None = None
    """When it happened, if it was buffered before it was written."""


class RefusedError(Exception):
    """The rules do not allow the change. `code` is the API's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class TurnQueue:
    """
    Attributes:
        turns: Those that a change may touch: its own, and any that steer.
        events: What has happened since the queue was read.
        wake: Whether the dispatcher should look at the session.
    """

    ledger: Ledger
    turns: Mapping[str, Turn]
    now: float
    events: tuple[Row, ...] = ()
    wake: bool = False

    @property
    def steering(self) -> list[Turn]:
        return [self.turns[turn_id] for turn_id in self.ledger.steering]

    @property
    def newest(self) -> Turn:
        """The turn that was just accepted."""
        return self.turns[self.ledger.unfinished[-1]]

    def put(self, turn: Turn) -> Self:
        """Add or replace a turn, update the ledger to match, and emit an event if one is due."""
        before = self.turns.get(turn.turn_id)
        queue = self
        if before is None or _is_news(before, turn):
            queue = self.emit(turn.turn_id, _turn_event(turn, self.ledger, first=before is None))
            if turn.status.final and not turn.rewound:
                turn = turn.but(last_event_id=queue.ledger.events)
        ledger = _ledger_after(queue.ledger, before, turn)
        return replace(queue, ledger=ledger, turns={**self.turns, turn.turn_id: turn})

    def emit(self, turn_id: str, *events: NewEvent) -> Self:
        rows = ([kind, turn_id, timestamp(at or self.now), data] for kind, data, at in events)
        queue = self.with_ledger(events=self.ledger.events + len(events))
        return replace(queue, events=(*self.events, *rows))

    def with_ledger(self, **fields: Any) -> Self:
        return replace(self, ledger=self.ledger.but(**fields))

    def waking(self) -> Self:
        return replace(self, wake=bool(self.ledger.unfinished))


def _ledger_after(ledger: Ledger, before: Turn | None, turn: Turn) -> Ledger:
    def listed(ids: list[str], belongs: bool) -> list[str]:
        if belongs:
            return ids if turn.turn_id in ids else [*ids, turn.turn_id]
        return [each for each in ids if each != turn.turn_id]

    def named(current: str | None, belongs: bool) -> str | None:
        return turn.turn_id if belongs else None if current == turn.turn_id else current

    cost, seconds = (before.cost_usd, before.active_seconds) if before else (0, 0)
    cancelling = turn.cancel_requested and turn.status is Status.RUNNING
    return ledger.but(
        turns=max(ledger.turns, turn.number),
        unfinished=listed(ledger.unfinished, not turn.status.final),
        steering=listed(ledger.steering, turn.steering),
        waiting=named(ledger.waiting, turn.status is Status.WAITING),
        cancelling=named(ledger.cancelling, cancelling),
        cost_usd=round(ledger.cost_usd + turn.cost_usd - cost, 9),
        active_seconds=round(ledger.active_seconds + turn.active_seconds - seconds, 3),
    )


def _is_news(before: Turn, turn: Turn) -> bool:
    newly_delayed = turn.delay_reason not in (None, before.delay_reason)
    return newly_delayed or (before.status, before.rewound) != (turn.status, turn.rewound)


def _turn_event(turn: Turn, ledger: Ledger, *, first: bool) -> NewEvent:
    optional = "joined", "warnings", "rewound", "delayed_until", "delay_reason"
    when_set = (name for name in optional if getattr(turn, name))
    shown = {"status", "error", "pending", "cost_usd", *when_set}
    if first:
        shown |= {"prompt", "posted_by"} if ledger.has_members else {"prompt"}
    return NewEvent("turn", turn.model_dump(include=shown))
