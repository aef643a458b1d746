"""What a turn did to a session's files, and what a rewind would do."""

from lambdas.files import diffs, snapshots
from lambdas.files.diffs import FileDiff
from lambdas.files.store import Files
from lambdas.service import turns
from lambdas.service.access.caller import Caller
from lambdas.service.files import kept
from lambdas.service.history import past, rewinding
from store_adapter import SessionHandle


def of_turn(caller: Caller, session: SessionHandle, turn_id: str) -> list[FileDiff]:
    turn = turns.existing(caller.repository(session), turn_id)
    if past.first_started([turn]) is None:
        return []
    snapshot = snapshots.find(session.records, turn)
    return kept.listing.get(
        ("changes", snapshot.version),
        lambda: diffs.between(snapshot.base, snapshot.after["workspace"]),
    )


def of_rewind(caller: Caller, session: SessionHandle, turn_id: str) -> list[FileDiff]:
    if (span := rewinding.previewed(caller, session, turn_id)) is None:
        return []
    now = Files(session.records).load().tree
    return kept.listing.get(
        ("rewind", span.first.version, span.last.version, now.version),
        lambda: diffs.between(now, span.files({"workspace": now})["workspace"]),
    )
