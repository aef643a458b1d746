"""All that a session stores, as one plain value. Backups and redaction both read and write it.

Records are copied whatever their names, so a new kind of record needs no change here.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from typing_extensions import TypedDict

from lambdas.files.models import File, Kind, Source, StoredFile
from lambdas.files.old_formats import is_format_1
from lambdas.files.rows import Difference
from lambdas.files.snapshots import PREFIX as SNAPSHOTS
from lambdas.files.store import Files, Version
from lambdas.files.trees import Tree, root_name
from lambdas.service.access.caller import digest
from lambdas.service.files import room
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
    Line,
    Put,
    Record,
    Records,
    SessionHandle,
    StoreUnavailableError,
    TooLargeError,
    retrying,
    streaming,
)
from store_adapter.streaming import Written

AREAS = ("workspace", "spill", "memory")
_ROOTS = {root_name(area): area for area in AREAS}
_EVENTS_PER_PAGE = 50
# With the largest records, this many still fit in a transaction's 4 MB.
_CHANGES_PER_COMMIT = 20
# With more changes than this in its record, a snapshot gets a manifest of its own.
_MAX_AMENDMENTS = 200
# Beside its JSON, a file that a copy lists takes this much memory, or as much time.
_FILE_BYTES = 300


class CopiedRecord(Model):
    value: Any
    format: int = Field(ge=1, le=3)


# Not a model, which takes three times the memory.
class CopiedFile(TypedDict):
    path: str
    kind: Kind
    mode: int
    size: int
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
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


class Dump(NamedTuple):
    """A `SessionCopy` whose large parts are JSON, and where each content is by its digest."""

    fields: dict[str, object]
    records: dict[str, Written]
    contents: dict[str, StoredFile]

    def text(self, max_bytes: int, **more: object) -> bytes:
        """It can be asked for once."""
        records = streaming.mapping(self.records.items())
        members = {"format": 1, **self.fields, "records": records, **more}
        return streaming.mapping(members.items()).joined(max_bytes)


@dataclass
class _Budget:
    """Each method raises `TooLargeError` once nothing is left."""

    left: int

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise TooLargeError("The session is too large to copy.")

    def kept(self, value: Written) -> Written:
        self.spend(len(text := value.joined(self.left)))
        return Written([text])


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
    """The session as a value that can be changed, and where each content is by its digest."""
    with room.REDACTION.enforced() as size:
        found = dump(session, room.BACKUP.size)
        text, contents = found.text(size), found.contents
    del found
    room.REDACTION.require_parsable(text)
    return SessionCopy(**json.loads(text)), contents


def dump(session: SessionHandle, max_bytes: int) -> Dump:
    """The session as of one moment, even while it runs. Raises `TooLargeError`."""
    for _ in retrying(seconds=10):
        version, budget = version_of(session), _Budget(max_bytes)
        if (moment := _moment(session)) is None:
            continue
        others = {
            it.name: it if _is_directory(it) else replace(it, value=budget.kept(_record(it)))
            for it in _other_records(session.records)
        }
        # The other records change only when a turn begins or ends, or while none is unfinished.
        # The exception is a follow-up, and a tool that asks for one again gets the same one.
        if _between_the_same_turns(moment.ledger, _ledger(session.records)):
            return _dump(session, version, moment._replace(records=others | moment.records), budget)
    raise StoreUnavailableError("The session kept changing while it was copied. Try again.")


def dump_before(session: SessionHandle, turn: Turn, max_bytes: int) -> Dump:
    """What a turn started from: the conversation, the files and the profile, with no turns."""
    moment, ledger = past.before(session, turn), TurnReader(session.records).ledger()
    owner = Profile(agent=ledger.agent, user=ledger.user)
    own = new_ledger(ledger.workspace_id, owner).but(created_at=ledger.created_at)
    kept = {LEDGER: Record(LEDGER, own.stored(), "", None)}
    kept |= session.records.get_many([PROFILE, TOOLS])
    trees = {root_name(area): tree for area, tree in moment.files.items() if tree.entries}
    budget = _Budget(max_bytes)
    directories = {name: _directory(None, it.entries, {}, budget) for name, it in trees.items()}
    fields = _fields(session, digest("before", turn.turn_id)[:32], moment.transcripts, directories)
    return Dump(
        fields | {"groups": {}, "events": []},
        {name: _record(it) for name, it in kept.items()},
        {sha256: it for tree in trees.values() for sha256, it in _contents(tree.entries).items()},
    )


def write(session: SessionHandle, copy: SessionCopy, sources: Mapping[str, Source]) -> None:
    """Fill an empty session. `sources` says where it has each content, by digest."""
    changes: list[Change] = [
        *_record_writes(copy),
        *_directory_writes(session.records, copy, sources),
        *(Join(Encoded(group), at) for group, at in copy.groups.items()),
    ]
    fill(session, dict([*copy.subagents.items(), (None, copy.transcript)]), changes)


def fill(
    session: SessionHandle,
    transcripts: Mapping[str | None, Iterable[Entry]],
    changes: Sequence[Change],
) -> None:
    """How a restore, a redaction, a fork and an import write their session, while it is hidden."""
    for start in range(0, len(changes), _CHANGES_PER_COMMIT):
        session.records.commit(*changes[start : start + _CHANGES_PER_COMMIT])
    session.append_all(transcripts)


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


def _dump(session: SessionHandle, version: str, moment: _Moment, budget: _Budget) -> Dump:
    records, ledger = session.records, moment.ledger
    stored = [it for it in moment.records.values() if it.name in _ROOTS or _is_directory(it)]
    directories, contents = _directories(records, stored, budget)
    plain = {
        name: it.value if isinstance(it.value, Written) else _record(it)
        for name, it in sorted(moment.records.items())
        if name not in directories
    }
    events = budget.kept(streaming.array(_events(records, ledger) if ledger else ()))
    if ledger:
        bare = ledger.but(tail=[])
        plain[LEDGER] = _record(replace(moment.records[LEDGER], value=bare.stored()))
    transcripts = session.lines(moment.lengths, max_bytes=budget.left)
    groups = {join.group: join.at or 0 for join in records.groups()}
    fields = _fields(session, version, transcripts, directories)
    return Dump(fields | {"groups": groups, "events": events}, plain, contents)


def _fields(
    session: SessionHandle,
    version: str,
    transcripts: past.Lines,
    directories: dict[str, Written],
) -> dict[str, object]:
    def entries(lines: Iterable[Line]) -> Written:
        return streaming.array(it.written for it in lines)

    info, subagents = session.info(), ((it, entries(transcripts[it])) for it in transcripts if it)
    return {
        "session_id": session.session_id,
        "version": version,
        "mtime": info.mtime,
        "active_at": info.active_at,
        "transcript": entries(transcripts[None]),
        "subagents": streaming.mapping(subagents),
        "directories": streaming.mapping(directories.items()),
    }


def _record(record: Record) -> Written:
    return streaming.mapping([("value", record.value), ("format", record.format)])


def _events(records: Records, ledger: Ledger) -> Iterator[dict[str, Any]]:
    count = 0
    for event in (it for it in log.read(records, ledger, 0) if it.id <= ledger.events):
        count += 1
        yield vars(event)
    if count < ledger.events:
        raise StoreUnavailableError("Some of the session's events could not be read yet.")


def _directories(
    records: Records, stored: list[Record], budget: _Budget
) -> tuple[dict[str, Written], dict[str, StoredFile]]:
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
        directories[record.name] = _directory(base, changes, fields, budget)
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
    return Tree.read(records, record), fields


def _directory(
    base: str | None, changes: Difference, fields: dict[str, Any], budget: _Budget
) -> Written:
    budget.spend(len(changes) * _FILE_BYTES)
    paths = sorted(changes)
    files = streaming.array(it.file._asdict() for path in paths if (it := changes[path]))
    removed = [path for path in paths if changes[path] is None]
    members = {"base": base, "files": files, "removed": removed, "fields": fields}
    return budget.kept(streaming.mapping(members.items()))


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
    yield from (Put(name, it) for name, it in values.items())


def _directory_writes(
    records: Records, copy: SessionCopy, sources: Mapping[str, Source]
) -> Iterator[Put]:
    """A snapshot shares its base's manifests, as it does in a session that has run."""
    trees: dict[str | None, Tree] = {None: Tree()}
    for name in copy.bases_first():
        directory = copy.directories[name]
        changes: dict[str, StoredFile | None] = dict.fromkeys(directory.removed)
        for file in (File(**it) for it in directory.files):
            changes[file.path] = StoredFile(file, sources[file.sha256] if file.size else b"")
        tree = trees[directory.base].amended(changes)
        if name in _ROOTS or len(tree.recent) > _MAX_AMENDMENTS:
            tree = Tree(tree.manifests.rewritten(records, tree.entries))
        trees[name] = tree
        if name in _ROOTS:
            yield Version(Tree(), fields=directory.fields).replacing(_ROOTS[name], tree)
        else:
            yield tree.put(name, None, **directory.fields)
