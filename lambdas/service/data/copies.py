"""All that a session stores, as one plain value. Backups and redaction both read and write it.

Records are copied whatever their names, so a new kind of record needs no change here.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from pydantic import Field

from lambdas.files.format_1 import is_format_1
from lambdas.files.manifests import Difference
from lambdas.files.models import File, Kind, Source, StoredFile
from lambdas.files.snapshots import PREFIX as SNAPSHOTS
from lambdas.files.store import Files, Version
from lambdas.files.trees import Tree, root_name
from lambdas.service.access.caller import digest
from lambdas.service.history import past
from lambdas.turns import log
from lambdas.turns.layout import LEDGER, PROFILE, TOOLS, new_ledger, turn_name
from lambdas.turns.models import Event, Ledger, Model, Profile, Turn
from lambdas.turns.reader import TurnReader
from lambdas.turns.transcript.entries import Entry
from store_adapter import (
    Change,
    Encoded,
    Join,
    Put,
    Record,
    Records,
    SessionHandle,
    StoreUnavailableError,
    attempts,
)

AREAS = ("workspace", "spill", "memory")
_ROOTS = {root_name(area): area for area in AREAS}
_EVENTS_PER_PAGE = 50
# With the largest records, this many still fit in a transaction's 4 MB.
_CHANGES_PER_COMMIT = 20
# With more changes than this in its record, a snapshot gets a manifest of its own.
_MAX_AMENDMENTS = 200


class CopiedRecord(Model):
    value: Any
    format: int = Field(ge=1, le=3)


class CopiedFile(Model):
    path: str
    kind: Kind
    mode: int
    size: int
    sha256: str = Field(pattern="^[0-9a-f]{64}$")
    modified_at: str


class CopiedDirectory(Model):
    """With a `base`, it lists only how it differs from the directory of that name."""

    base: str | None = None
    files: list[CopiedFile]
    removed: list[str]
    fields: dict[str, Any]


class SessionCopy(Model):
    """A session, or a memory, as of one moment. Times are epoch milliseconds."""

    format: Literal[1] = 1
    session_id: str
    version: str = Field(description="Stays the same for as long as the session does.")
    mtime: int
    active_at: int
    groups: dict[str, int]
    transcript: list[Entry]
    subagents: dict[str, list[Entry]]
    events: list[Event]
    records: dict[str, CopiedRecord]
    directories: dict[str, CopiedDirectory]

    def bases_first(self) -> list[str]:
        """The names of `directories`, without any whose `base` is missing or leads in a circle."""
        ordered: list[str] = [name for name, it in self.directories.items() if it.base is None]
        for base in ordered:  # it grows as it is read
            ordered += (name for name, it in self.directories.items() if it.base == base)
        return ordered


class _Moment(NamedTuple):
    """What a running turn changes: the transcripts' lengths, its own records, and the files'."""

    lengths: dict[str | None, int]
    records: dict[str, Record]

    @property
    def ledger(self) -> Ledger | None:
        return Ledger(**self.records[LEDGER].value) if LEDGER in self.records else None


def area_of(name: str) -> str:
    """Of the record of a directory or of a snapshot."""
    return next((area for area in AREAS if name.endswith(area)), "workspace")


def version_of(session: SessionHandle) -> str:
    lengths = sorted(session.lengths().items(), key=str)
    return digest(session.records.generation, lengths, session.records.revisions())[:32]


def read(session: SessionHandle) -> tuple[SessionCopy, dict[str, StoredFile]]:
    """The session as of one moment, even while it runs, and where each content is by its digest."""
    for _ in attempts(10):
        version = version_of(session)
        if (moment := _moment(session)) is None:
            continue
        others = {it.name: it for it in _other_records(session.records)}
        # The other records change only when a turn begins or ends, or while none is unfinished.
        # The exception is a follow-up, and a tool that asks for one again gets the same one.
        if _between_the_same_turns(moment.ledger, _ledger(session.records)):
            return _copy(session, version, moment._replace(records=others | moment.records))
    raise StoreUnavailableError("The session kept changing while it was copied. Try again.")


def read_before(session: SessionHandle, turn: Turn) -> tuple[SessionCopy, dict[str, StoredFile]]:
    """What a turn started from: the conversation, the files and the profile, with no turns."""
    moment, ledger, info = (
        past.before(session, turn),
        TurnReader(session.records).ledger(),
        session.info(),
    )
    owner = Profile(agent=ledger.agent, user=ledger.user)
    own = new_ledger(ledger.workspace_id, owner).but(created_at=ledger.created_at)
    kept = session.records.get_many([PROFILE, TOOLS])
    records = {name: CopiedRecord(value=it.value, format=it.format) for name, it in kept.items()}
    trees = {root_name(area): tree for area, tree in moment.files.items() if tree.entries}
    copy = SessionCopy(
        session_id=session.session_id,
        version=digest("before", turn.turn_id)[:32],
        mtime=info.mtime,
        active_at=info.active_at,
        groups={},
        transcript=moment.transcripts[None],
        subagents={name: it for name, it in moment.transcripts.items() if name},
        events=[],
        records={LEDGER: CopiedRecord(value=own.stored(), format=2), **records},
        directories={name: _directory(None, it.entries, {}) for name, it in trees.items()},
    )
    return copy, {
        sha256: it for tree in trees.values() for sha256, it in _contents(tree.entries).items()
    }


def write(session: SessionHandle, copy: SessionCopy, sources: Mapping[str, Source]) -> None:
    """Fill an empty session. `sources` says where it has each content, by digest."""
    for subpath, entries in (*copy.subagents.items(), (None, copy.transcript)):
        if entries:
            session.append(entries, subpath)
    changes: list[Change] = [
        *_record_writes(copy),
        *_directory_writes(session.records, copy, sources),
        *(Join(Encoded(group), at) for group, at in copy.groups.items()),
    ]
    for start in range(0, len(changes), _CHANGES_PER_COMMIT):
        session.records.commit(*changes[start : start + _CHANGES_PER_COMMIT])


def _moment(session: SessionHandle) -> _Moment | None:
    """If two readings agree, the session was exactly so at a moment between them."""
    ledger = _ledger(session.records)
    unfinished = ledger.unfinished if ledger else []
    names = [LEDGER, *_ROOTS, *map(turn_name, unfinished)]

    def reading() -> _Moment:
        lengths, named = session.lengths(), session.records.get_many(names)
        return _Moment(lengths, named | {it.name: it for it in session.records.scan(SNAPSHOTS)})

    first, second = reading(), reading()
    same_turns = (first.ledger.unfinished if first.ledger else []) == unfinished
    return first if first == second and same_turns else None


def _between_the_same_turns(before: Ledger | None, after: Ledger | None) -> bool:
    if before is None or after is None:
        return before is after
    same_turns = (before.turns, before.unfinished) == (after.turns, after.unfinished)
    return same_turns and (bool(before.unfinished) or before.events == after.events)


def _ledger(records: Records) -> Ledger | None:
    return _Moment({}, records.get_many([LEDGER])).ledger


def _other_records(records: Records) -> Iterator[Record]:
    """Not the events or the files. In format 1 each file is a record too."""
    skipped = ("event/", SNAPSHOTS, *(f"{area}/" for area in AREAS), *_ROOTS)
    return (it for it in records.scan("") if not it.name.startswith(skipped))


def _copy(
    session: SessionHandle, version: str, moment: _Moment
) -> tuple[SessionCopy, dict[str, StoredFile]]:
    records, ledger, info = session.records, moment.ledger, session.info()
    stored = [it for it in moment.records.values() if it.name in _ROOTS or _is_directory(it)]
    directories, contents = _directories(records, stored)
    plain = {
        name: CopiedRecord(value=it.value, format=it.format)
        for name, it in sorted(moment.records.items())
        if name not in directories
    }
    events = []
    if ledger:
        events = [it for it in log.read(records, ledger, 0) if it.id <= ledger.events]
        if len(events) < ledger.events:
            raise StoreUnavailableError("Some of the session's events could not be read yet.")
        bare = ledger.but(tail=[])
        plain[LEDGER] = plain[LEDGER].but(value=bare.stored())
    copy = SessionCopy(
        session_id=session.session_id,
        version=version,
        mtime=info.mtime,
        active_at=info.active_at,
        groups={join.group: join.at or 0 for join in records.groups()},
        transcript=session.load_at(moment.lengths[None]),
        subagents={it: session.load_at(n, it) for it, n in moment.lengths.items() if it},
        events=events,
        records=plain,
        directories=directories,
    )
    return copy, contents


def _directories(
    records: Records, stored: list[Record]
) -> tuple[dict[str, CopiedDirectory], dict[str, StoredFile]]:
    """Each is compared with the next newer one of its area, so the work follows the changes."""

    def recency(record: Record) -> tuple[bool, str, bool]:
        is_root = record.name in _ROOTS
        return is_root, "" if is_root else record.value["turn_id"], "/after/" in record.name

    directories, contents = {}, dict[str, StoredFile]()
    newer: dict[str, tuple[str | None, Tree]] = {}
    for record in sorted(stored, key=recency, reverse=True):
        tree, fields = _tree(records, record)
        base, base_tree = newer.get(area_of(record.name), (None, Tree()))
        changes = tree.changes_since(base_tree)
        directories[record.name] = _directory(base, changes, fields)
        contents |= _contents(changes)
        newer[area_of(record.name)] = record.name, tree
    return directories, contents


def _contents(entries: Difference) -> dict[str, StoredFile]:
    return {it.file.sha256: it for it in entries.values() if it and it.file.size}


def _is_directory(record: Record) -> bool:
    return isinstance(record.value, dict) and {"manifests", "recent"} <= record.value.keys()


def _tree(records: Records, record: Record) -> tuple[Tree, dict[str, Any]]:
    """A directory's files, and the other fields of its record."""
    if is_format_1(record):
        return Files(records, area_of(record.name)).load().tree, {}
    fields = {name: it for name, it in record.value.items() if name not in ("manifests", "recent")}
    return Tree.read(records, record.value), fields


def _directory(base: str | None, changes: Difference, fields: dict[str, Any]) -> CopiedDirectory:
    ordered = sorted(changes.items())
    return CopiedDirectory(
        base=base,
        files=[CopiedFile(**it.file._asdict()) for _, it in ordered if it],
        removed=[path for path, it in ordered if it is None],
        fields=fields,
    )


def _record_writes(copy: SessionCopy) -> Iterator[Put]:
    """The events go into pages as they would have when they happened."""
    values = {name: it.value for name, it in copy.records.items()}
    if LEDGER in values:
        ledger = Ledger(**values[LEDGER]).but(events=0)
        for start in range(0, len(copy.events), _EVENTS_PER_PAGE):
            batch = copy.events[start : start + _EVENTS_PER_PAGE]
            rows = [[it.type, it.turn_id, it.created_at, it.data] for it in batch]
            ledger, pages = log.appended(ledger.but(events=start + len(rows)), rows)
            yield from pages
        values[LEDGER] = ledger.stored()
    yield from (Put(name, it, format=copy.records[name].format) for name, it in values.items())


def _directory_writes(
    records: Records, copy: SessionCopy, sources: Mapping[str, Source]
) -> Iterator[Put]:
    """A snapshot shares its base's manifests, as it does in a session that has run."""
    trees: dict[str | None, Tree] = {None: Tree()}
    for name in copy.bases_first():
        directory = copy.directories[name]
        changes: dict[str, StoredFile | None] = dict.fromkeys(directory.removed)
        for file in (File(**dict(it)) for it in directory.files):
            changes[file.path] = StoredFile(file, sources[file.sha256] if file.size else b"")
        tree = trees[directory.base].amended(changes)
        if name in _ROOTS or len(tree.recent) > _MAX_AMENDMENTS:
            tree = Tree(tree.manifests.rewritten(records, tree.entries))
        trees[name] = tree
        if name in _ROOTS:
            yield from Version(Tree(), fields=directory.fields).replacing(_ROOTS[name], tree)
        else:
            yield tree.put(name, None, **directory.fields)
