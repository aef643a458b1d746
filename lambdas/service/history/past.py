"""A session as it was before or after a turn, even one that has been rewound since."""

from collections.abc import Iterable, Mapping
from itertools import starmap, takewhile
from typing import NamedTuple

from lambdas.files import snapshots
from lambdas.files.models import NoSnapshotError
from lambdas.files.snapshots import Trees
from lambdas.runtime.settings import Limits
from lambdas.service.files import room
from lambdas.turns.models import Turn
from lambdas.turns.reader import TurnReader
from lambdas.turns.transcript.entries import Entry
from store_adapter import Line, Put, SessionHandle, streaming

Transcripts = Mapping[str | None, list[Entry]]
"""The main transcript under None, and each subagent's under its subpath."""
Lines = Mapping[str | None, list[Line]]
"""The same, with each entry as its JSON."""

REWINDS = "rewind/"


class Moment(NamedTuple):
    transcripts: Lines
    files: Trees


def now(session: SessionHandle) -> Moment:
    return Moment(transcripts_of(session), snapshots.current(session.records))


def before(session: SessionHandle, turn: Turn) -> Moment:
    """What the turn started from. The session must not change during the call."""
    require_returnable(session, turn)
    transcripts, branch = _branch(session, turn, transcripts_of(session))
    if (first := first_started(branch)) is not None:
        return Moment(_cut(transcripts, first), snapshots.find(session.records, first).before)
    if turn.rewound:
        raise NoSnapshotError("That turn was rewound, and had never started.")
    return Moment(transcripts, snapshots.current(session.records))


def after(session: SessionHandle, turn: Turn) -> Moment:
    """What the turn left, without later uploads. The session must not change during the call."""
    if host := turn.joined and TurnReader(session.records).turn(turn.joined):
        turn = host
    require_returnable(session, turn)
    transcripts = _transcripts_after(session, turn, transcripts_of(session))
    return Moment(transcripts, snapshots.find(session.records, turn).after)


def added_by(session: SessionHandle, turn: Turn) -> Transcripts:
    """The entries that a turn added, however old it is. Later turns may be running."""
    if first_started([turn]) is None:
        return {}
    transcripts = _transcripts_after(session, turn, session.lines())
    lengths = lengths_before(transcripts, turn)
    return {it: [line.entry for line in lines[lengths[it] :]] for it, lines in transcripts.items()}


def require_returnable(session: SessionHandle, turn: Turn) -> None:
    most = Limits.read().max_snapshots
    if turn.number <= TurnReader(session.records).ledger().turns - most:
        raise NoSnapshotError(f"Only the newest {most} turns can be returned to (max_snapshots).")
    if turn.joined:
        raise NoSnapshotError(f"Turn {turn.turn_id} is part of {turn.joined}: return to that one.")


def turns_from(session: SessionHandle, turn: Turn) -> list[Turn]:
    """A turn and all that ran after it, in the order of running.

    That is not the order of their numbers: a steering turn runs as part of the one that it joined.
    """

    def place(each: Turn) -> str:
        return each.joined or each.turn_id

    later = TurnReader(session.records).turns(turn.turn_id, page_size=100)
    return sorted([turn, *(each for each in later if place(each) >= turn.turn_id)], key=place)


def first_started(turns: list[Turn]) -> Turn | None:
    """A turn that was cancelled in the queue, or that joined another, has no snapshot."""
    return next((turn for turn in turns if turn.started_at and not turn.joined), None)


def transcripts_of(session: SessionHandle) -> Lines:
    with room.HISTORY.enforced() as size:
        return session.lines(max_bytes=size)


def lengths_before(transcripts: Lines, turn: Turn) -> dict[str | None, int]:
    if turn.history_length is None:
        raise NoSnapshotError("That turn ran before Baton kept snapshots.")
    when, main = str(turn.started_at), turn.history_length
    return {
        subpath: length_before((it.entry for it in lines), when) if subpath else main
        for subpath, lines in transcripts.items()
    }


def length_before(entries: Iterable[Entry], when: str) -> int:
    """A subagent's length at a time. Nothing is left of one that had not begun."""
    times = (str(entry.get("timestamp", "")) for entry in entries)
    earlier = list(takewhile(lambda time: time < when, times))
    return len(earlier) if any(earlier) else 0


def rewind_record(
    event_id: int, undone: list[Turn], transcripts: Lines, lengths: Mapping[str | None, int]
) -> Put:
    """What a rewind cuts off, for its own commit. `event_id` puts the rewinds in order."""

    def cut(subpath: str | None, length: int) -> streaming.Written:
        entries = streaming.array(line.written for line in transcripts[subpath][length:])
        return streaming.mapping([("subpath", subpath), ("length", length), ("entries", entries)])

    cuts = streaming.array(starmap(cut, lengths.items()))
    value = {"turn_ids": [turn.turn_id for turn in undone], "transcripts": cuts}
    return Put(f"{REWINDS}{event_id:012d}", streaming.mapping(value.items()))


def _transcripts_after(session: SessionHandle, turn: Turn, present: Lines) -> Lines:
    transcripts, branch = _branch(session, turn, present)
    following = first_started(branch[1:])
    return _cut(transcripts, following) if following else transcripts


def _branch(session: SessionHandle, turn: Turn, transcripts: Lines) -> tuple[Lines, list[Turn]]:
    """The transcripts when they last held `turn`, and the turns in them from that one on."""
    # After the transcripts, so that each turn that has added an entry is seen to have started.
    turns = turns_from(session, turn)
    if not turn.rewound:
        return transcripts, [each for each in turns if not each.rewound]
    # Between two rewinds transcripts only grow. So undo the rewinds one by one, newest first.
    for record in session.records.scan(REWINDS, page_size=10, reverse=True):
        transcripts = {
            cut["subpath"]: transcripts.get(cut["subpath"], [])[: cut["length"]]
            + list(map(Line.of, cut["entries"]))
            for cut in record.value["transcripts"]
        }
        if turn.turn_id in (undone := record.value["turn_ids"]):
            return transcripts, [each for each in turns if each.turn_id in undone]
    raise NoSnapshotError("That turn never started, or an earlier release rewound it.")


def _cut(transcripts: Lines, turn: Turn) -> Lines:
    lengths = lengths_before(transcripts, turn)
    return {it: transcripts[it][:length] for it, length in lengths.items() if length or it is None}
