"""Commits a change to a session's turns, and tries again if another writer came first."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from lambdas.runtime.dynamodb import Action
from lambdas.turns import changes, layout
from lambdas.turns.layout import LEDGER, Move, turn_name
from lambdas.turns.models import Ledger, Posting, Prompt, Turn
from lambdas.turns.queue import NewEvent, RefusedError, TurnQueue
from lambdas.turns.reader import TurnReader
from store_adapter import (
    Change,
    Record,
    RecordConflictError,
    Records,
    StoreUnavailableError,
    retrying,
)

P = ParamSpec("P")
T = TypeVar("T")
Rule = Callable[[TurnQueue, Turn], TurnQueue]

OutsideWrites = Callable[[Ledger, Sequence[Move]], Sequence[Action]]
"""Gives DynamoDB actions, on items outside the session, to commit together with a change."""

Wake = Callable[[str | None], None]
"""Sends a wake-up, given the id of the oldest unfinished turn if that is known."""

EVENTS_PER_COMMIT = 90


class _Seen(NamedTuple):
    queue: TurnQueue
    revisions: dict[str, str]
    cached: bool = False
    """It is from an earlier read or write, so it may be out of date."""


class TurnRepository(TurnReader):
    def __init__(
        self,
        records: Records,
        *,
        outside_writes: OutsideWrites = lambda _ledger, _moves: (),
        wake: Wake = lambda _first: None,
    ) -> None:
        super().__init__(records)
        self._outside_writes = outside_writes
        self._wake = wake
        self._lock = threading.Lock()
        self._seen: _Seen | None = None

    @property
    def user(self) -> str | None:
        """The session's user, which never changes."""
        return (self._seen.queue.ledger if self._seen else self.ledger()).user

    def oldest_unfinished(self, hint: str | None = None) -> tuple[Ledger, Turn | None]:
        """With the right `hint` of its id, this is one request."""
        found = self.records.get_many([LEDGER, turn_name(hint)] if hint else [LEDGER])
        seen = self._seen_in(found)
        first = seen.queue.ledger.unfinished[:1]
        self._seen = seen = self._including(seen, first, found)
        return seen.queue.ledger, seen.queue.turns[first[0]] if first else None

    def read_ahead(self) -> None:
        """Read the ledger now, so that the next change need not."""
        self._seen = self._read([])

    def prompt(self, turn_id: str) -> Prompt:
        known = self._seen.queue.turns.get(turn_id) if self._seen else None
        turn = known or Turn(**self._required(turn_name(turn_id)).value)
        if turn.inline_prompt:
            return str(turn.prompt)
        prompt: Prompt = self._required(layout.prompt_name(turn_id)).value
        return prompt

    def accept(
        self,
        posting: Posting,
        *,
        limit: int,
        before_cancelling: Callable[[list[Turn]], None] = lambda _turns: None,
    ) -> tuple[Turn, bool]:
        """Queue a turn, once for each key. Returns it, and whether it is new.

        `before_cancelling` is given the turns that an interrupt would end, and may refuse.
        """
        suffix, interrupts = secrets.token_hex(6), posting.when_busy == "interrupt"

        def attempt(seen: _Seen) -> tuple[Turn, bool] | None:
            # The key is read after the ledger, so no repeat can interrupt its own turn. Any other
            # try on the cached state leaves that read out: a repeat's write of the key fails.
            if (interrupts or not seen.cached) and (repeated := self.repeat_of(posting)):
                return repeated, False
            unfinished = seen.queue.ledger.unfinished
            if interrupts and not cancelled and unfinished:
                self.require_seen(unfinished, posting.last_turn)
                found = self._including(seen, unfinished).queue.turns
                before_cancelling([found[it] for it in unfinished])
                cancelled.extend(reversed(unfinished))  # newest first, so that none gets to start
                for turn_id in cancelled:
                    self._apply(partial(changes.cancel, with_all=True), turn_id)
                return None
            # The turn that is being cancelled makes room, though it has yet to leave.
            room = limit + len({*unfinished} & {*cancelled})
            queue = changes.accept(seen.queue, suffix, posting, limit=room)
            self._commit(seen, queue, layout.posting_writes(queue, posting))
            return queue.newest, True

        cancelled: list[str] = []
        with self._lock:
            return self._until_committed(attempt, [])

    def require_seen(self, turn_ids: Iterable[str], last_turn: str | None) -> None:
        """A `last_turn` that the session lacks, as after a restore, vouches for no turn."""
        changes.require_seen(turn_ids, "" if last_turn and not self.turn(last_turn) else last_turn)

    def repeat_of(self, posting: Posting) -> Turn | None:
        """The turn that an earlier request with this key made."""
        if not (posting.key and (receipt := self.records.get(layout.key_name(posting.key)))):
            return None
        if receipt.value["digest"] != posting.digest:
            detail = "This Idempotency-Key was already used for a different request."
            raise RefusedError("idempotency_key_reused", detail)
        self._wake(None)  # the first request may have died before it could
        return self._turn_of(self._required(turn_name(receipt.value["turn_id"])))

    def amend(self, change: Callable[[Ledger], Ledger]) -> None:
        """Commit a change that is no turn's."""

        def attempt(seen: _Seen) -> bool | None:
            ledger = change(seen.queue.ledger)
            if ledger == seen.queue.ledger:
                return None if seen.cached else True
            self._commit(seen, replace(seen.queue, ledger=ledger))
            return True

        with self._lock:
            self._until_committed(attempt, [])

    def apply(
        self,
        change: Callable[Concatenate[TurnQueue, Turn, P], TurnQueue],
        turn_id: str,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Turn:
        """Commit a change from `changes`, and return what it made of the turn."""
        return self.apply_with((), change, turn_id, *arguments, **options)

    def apply_with(
        self,
        also: Sequence[Change],
        change: Callable[Concatenate[TurnQueue, Turn, P], TurnQueue],
        turn_id: str,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Turn:
        """`apply`, with more writes to the session's records in the same transaction."""
        with self._lock:
            return self._apply(
                lambda queue, turn: change(queue, turn, *arguments, **options), turn_id, also
            )

    def publish(self, turn_id: str, events: Sequence[NewEvent]) -> None:
        """Add events to an unfinished turn. With no other writer, this is one request."""
        name = secrets.token_urlsafe(9)

        def attempt(seen: _Seen) -> bool | None:
            ledger = seen.queue.ledger
            if ledger.published == name or turn_id not in ledger.unfinished:
                return None if seen.cached else True
            self._commit(seen, seen.queue.emit(turn_id, *events).with_ledger(published=name))
            return True

        with self._lock:
            self._until_committed(attempt, [])

    def planned(
        self, change: Callable[[TurnQueue], TurnQueue], turns: Sequence[Turn]
    ) -> tuple[TurnQueue, list[Change]]:
        """A change to `turns` and its writes, for a transaction that is not ours."""
        seen = self._read([turn.turn_id for turn in turns])
        queue = change(seen.queue)
        _, live, others = layout.writes(seen.queue, queue, seen.revisions)
        return queue, [live, *others]

    def _apply(self, change: Rule, turn_id: str, also: Sequence[Change] = ()) -> Turn:
        def attempt(seen: _Seen) -> Turn | None:
            queue = change(seen.queue, seen.queue.turns[turn_id])
            if replace(queue, wake=False) != seen.queue:
                self._commit(seen, queue, also)
            elif seen.cached:
                return None
            elif queue.wake:
                self._wake(None)
            return queue.turns[turn_id]

        return self._until_committed(attempt, [turn_id])

    def _until_committed(self, attempt: Callable[[_Seen], T | None], turn_ids: list[str]) -> T:
        """The first try builds on the cached state. If that is stale, its conditional write fails.

        An `attempt` that wrote nothing cannot tell, and returns None to get a fresh read.
        """
        for _ in retrying(seconds=15):
            known = self._seen
            if known and {*turn_ids, *known.queue.ledger.steering} <= known.queue.turns.keys():
                seen = _Seen(replace(known.queue, now=time.time()), known.revisions, cached=True)
            else:
                seen = self._read(turn_ids)
            with suppress(RecordConflictError, *[RefusedError] * seen.cached):
                if (outcome := attempt(seen)) is not None:
                    return outcome
            self._seen = None
        raise StoreUnavailableError("Too many requests are changing this session. Try again.")

    def _commit(self, seen: _Seen, queue: TurnQueue, also: Sequence[Change] = ()) -> None:
        ledger, live, others = layout.writes(seen.queue, queue, seen.revisions)
        moves = layout.moves(seen.queue, queue)
        outside = self._outside_writes(ledger, moves) if moves else ()
        revision = self.records.amend(live, *others, *also, also=outside)
        written = dict.fromkeys([LEDGER, *(turn_name(it.after.turn_id) for it in moves)], revision)
        self._seen = _Seen(TurnQueue(ledger, queue.turns, queue.now), seen.revisions | written)
        if queue.wake:
            self._wake(next(iter(ledger.unfinished), None))

    def _read(self, turn_ids: Sequence[str]) -> _Seen:
        found = self.records.get_many([LEDGER, *map(turn_name, turn_ids)])
        return self._including(self._seen_in(found), turn_ids, found)

    def _seen_in(self, found: dict[str, Record]) -> _Seen:
        ledger = self._ledger_of(live := found.get(LEDGER))
        seen = _Seen(TurnQueue(ledger, {}, time.time()), {LEDGER: live.revision} if live else {})
        return self._including(seen, ledger.steering, found)

    def _including(
        self, seen: _Seen, turn_ids: Iterable[str], found: dict[str, Record] | None = None
    ) -> _Seen:
        names = {turn_id: turn_name(turn_id) for turn_id in turn_ids}
        records = {it: (found or {}).get(n) or self._required(n) for it, n in names.items()}
        turns = {**seen.queue.turns, **{it: self._turn_of(r) for it, r in records.items()}}
        revisions = {record.name: record.revision for record in records.values()}
        return _Seen(replace(seen.queue, turns=turns), seen.revisions | revisions)
