"""Going back to just before a turn: the conversation, its subagents and its files."""

import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self, TypeVar

from lambdas.files import snapshots
from lambdas.files.models import NoSnapshotError
from lambdas.files.snapshots import Snapshot, Trees
from lambdas.service import audit, follow_ups, turns
from lambdas.service.access.caller import Caller
from lambdas.service.history import past
from lambdas.service.problems import ProblemError
from lambdas.turns import changes, layout
from lambdas.turns.models import Ledger, Posting, Turn
from lambdas.turns.queue import TurnQueue
from store_adapter import RecordConflictError, SessionBusyError, SessionHandle, despite

T = TypeVar("T")


class Span(NamedTuple):
    """The snapshots of the first and the last turn that a rewind undoes."""

    first: Snapshot
    last: Snapshot

    @classmethod
    def of(cls, session: SessionHandle, first: Turn, undone: list[Turn]) -> Self:
        last = snapshots.find(session.records, past.first_started(undone[::-1]) or first)
        return cls(snapshots.find(session.records, first), last)

    def files(self, now: Trees) -> Trees:
        """After the rewind. What was uploaded since the last turn began stays."""
        before, uploads = self.first.before, self.last.uploads_until(now["workspace"])
        return {**before, "workspace": snapshots.with_uploads(before["workspace"], uploads)}


def rewind(
    caller: Caller, session: SessionHandle, turn_id: str, last_turn: str | None = None
) -> None:
    with audit.Entry(caller, "rewind") as entry:
        once_free(lambda: _commit(caller, session, entry, turn_id, last_turn))
    follow_ups.remove_rewound(caller, session)


def replace(caller: Caller, session: SessionHandle, turn_id: str, posting: Posting) -> Turn:
    """Rewind, and queue a new turn in the same transaction."""

    def attempt() -> Turn:
        repeated = caller.repository(session).repeat_of(posting)
        return (
            repeated or _commit(caller, session, entry, turn_id, posting.last_turn, posting).newest
        )

    with audit.Entry(caller, "rewind") as entry:
        turn = once_free(attempt)
    caller.wake(session.session_id)
    follow_ups.remove_rewound(caller, session)
    return turn


def undone_by(
    caller: Caller, session: SessionHandle, turn_id: str, last_turn: str | None = None
) -> list[Turn]:
    """The turns that a rewind would undo, in the order of running. None, if it is a repeat."""
    turn = turns.existing(caller.repository(session), turn_id)
    past.require_returnable(session, turn)
    undone = [each for each in past.turns_from(session, turn) if not each.rewound]
    caller.repository(session).require_seen((each.turn_id for each in undone), last_turn)
    if turn.rewound and undone:
        raise NoSnapshotError("That turn has been rewound already.")
    caller.require_own(session, undone)
    return undone


def previewed(caller: Caller, session: SessionHandle, turn_id: str) -> Span | None:
    """None if the rewind would leave the files alone."""
    undone = undone_by(caller, session, turn_id)
    require_idle(caller.repository(session).ledger())
    first = past.first_started(undone)
    return Span.of(session, first, undone) if first else None


def require_possible(
    caller: Caller, session: SessionHandle, undone: list[Turn], but_for: Sequence[Turn]
) -> None:
    """Raise unless `undone` could be rewound, once the turns `but_for` have ended."""
    ledger, ending = caller.repository(session).ledger(), {it.turn_id for it in but_for}
    require_idle(ledger.but(unfinished=[it for it in ledger.unfinished if it not in ending]))
    if first := past.first_started(undone):
        snapshots.find(session.records, first)
        if but_for:  # they would be cancelled for nothing
            past.transcripts_of(session)


def require_idle(ledger: Ledger) -> None:
    if ledger.unfinished:
        raise ProblemError(409, "turn_unfinished", "Wait for the session's turns, or cancel them.")


def once_free(change: Callable[[], T]) -> T:
    """Make a change that needs the session to itself. A lease outlasts its turn by a moment."""
    return despite(SessionBusyError, RecordConflictError, call=change, seconds=3)


def _commit(
    caller: Caller,
    session: SessionHandle,
    entry: audit.Entry,
    turn_id: str,
    last_turn: str | None,
    posting: Posting | None = None,
) -> TurnQueue:
    records, repository = session.records, caller.repository(session)
    ledger, undone = repository.ledger(), undone_by(caller, session, turn_id, last_turn)
    require_idle(ledger)

    def change(queue: TurnQueue) -> TurnQueue:
        if queue.ledger.events != ledger.events:
            raise RecordConflictError("The session changed during the rewind. Try again.")
        queue = changes.rewind(queue, queue.turns[undone[0].turn_id]) if undone else queue
        return changes.accept(queue, secrets.token_hex(6), posting, limit=1) if posting else queue

    queue, writes = repository.planned(change, undone)
    writes += layout.posting_writes(queue, posting) if posting else []
    if undone:
        outcome = "replaced" if posting else "rewound"
        entry.write(outcome, session_id=session.session_id, turn_id=turn_id)
    if first := past.first_started(undone):
        files = snapshots.restoring(records, lambda now: Span.of(session, first, undone).files(now))
        transcripts = past.transcripts_of(session)
        lengths = past.lengths_before(transcripts, first)
        cuts = {it: n for it, n in lengths.items() if it is None or n < len(transcripts[it])}
        kept = past.rewind_record(ledger.events, undone, transcripts, lengths)
        session.rewind(cuts, *writes, *files, kept)
    elif undone or posting:
        records.commit(*writes)
    return queue
