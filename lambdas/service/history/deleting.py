"""Deleting a session, and bringing it back while `deleted_session_days` keeps it."""

from datetime import timedelta

from lambdas.runtime.settings import Limits
from lambdas.runtime.times import timestamp
from lambdas.service import follow_ups
from lambdas.service.access.caller import Caller
from lambdas.service.problems import ProblemError
from lambdas.turns import changes
from lambdas.turns.models import Turn
from lambdas.turns.repository import TurnRepository
from lambdas.turns.transcript.ahead import never_mirrored
from store_adapter import (
    Change,
    RecordConflictError,
    SessionHandle,
    SessionInfo,
    despite,
)


def delete(caller: Caller, session_id: str) -> None:
    caller.session(session_id).delete(timedelta(days=Limits.read().deleted_session_days))


def deleted_at(info: SessionInfo) -> str:
    return timestamp(info.active_at / 1000)


def purge_deleted(caller: Caller, session_id: str, seen_deleted_at: str | None) -> None:
    if deleted := caller.find_deleted(session_id):
        if seen_deleted_at not in (None, at := deleted_at(deleted.info())):
            detail = f"The session was restored, and deleted again at {at}, so it was not purged."
            raise ProblemError(409, "session_changed", detail)
        deleted.delete()
    # It may also have been restored since it was found, and then that removed nothing.
    current = caller.find(session_id)
    if current and (not deleted or current.records.generation == deleted.records.generation):
        raise ProblemError(409, "not_deleted", "The session is not deleted, so it was not purged.")


def restore(caller: Caller, session_id: str) -> SessionHandle:
    if deleted := caller.find_deleted(session_id):
        discard_unfinished(deleted)
        deleted.undelete()
    session = caller.session(session_id)
    follow_ups.resume(caller, session)
    return session


def discard_unfinished(hidden: SessionHandle) -> list[str]:
    """Cancel the turns of a session that is about to appear, so that no wake-up can run one.

    It adds no usage and sends no notification. A worker that was cut off counts its own cost.
    """
    repository, discarded = TurnRepository(hidden.records), list[str]()

    def discard() -> list[str]:
        while turn := repository.oldest_unfinished()[1]:
            if turn.working_since:
                _make_whole(hidden)
            hidden.records.commit(*_discarding(repository, turn), touch=False)
            discarded.append(turn.turn_id)
        return discarded

    busy = "The session's worker has not stopped yet. Try again."  # it may still write events
    return despite(RecordConflictError, call=discard, seconds=10, or_else=busy)


def _make_whole(session: SessionHandle) -> None:
    """As the turn's next worker would have, so that a call which ran is seen and exported."""
    entries = (it.entry for it in session.lines({None: None})[None])
    if lost := never_mirrored(entries, session.session_id):
        session.append(lost)


def _discarding(repository: TurnRepository, turn: Turn) -> list[Change]:
    return repository.planned(lambda it: changes.discard(it, it.turns[turn.turn_id]), [turn])[1]
