"""Taking a text out of a session.

The session is copied without the text, and the copy takes its place in one transaction. So a crash
changes nothing, no cache of the old session is used again, and its purge takes every old byte.
"""

import hashlib
from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Annotated, Any, cast

from pydantic import AfterValidator, Field

from lambdas.files import packs
from lambdas.files.folders import Folders
from lambdas.files.models import StoredFile, path_fault
from lambdas.files.packs import Packer
from lambdas.files.trees import root_name
from lambdas.runtime.stores import store_for
from lambdas.runtime.times import timestamp
from lambdas.service import audit
from lambdas.service.access.caller import Caller
from lambdas.service.data import copies
from lambdas.service.data.copies import CopiedDirectory, CopiedFile, SessionCopy
from lambdas.service.files import room
from lambdas.service.history import deleting, family, past, rewinding
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Request
from lambdas.tenants.memories import Memories, files_of
from lambdas.tenants.schedules.store import Schedules
from lambdas.turns import layout
from lambdas.turns.models import Event, Model
from lambdas.turns.reader import TurnReader
from lambdas.turns.redactor import MIN_CHARACTERS, REDACTED, Redactor, is_binary, unsigned
from store_adapter import SessionHandle, random_id

MAX_CONTENT_MIB = 640
"""Of a session's files and all their earlier versions, which are each read and written."""
_PRESENT = (root_name("workspace"), root_name("memory"))


def _not_the_mark(text: str) -> str:
    if text.strip() in REDACTED or len(text.strip()) < MIN_CHARACTERS:
        raise ValueError(
            f"Should be {MIN_CHARACTERS} characters or more, and no part of {REDACTED}"
        )
    return text


class NewRedaction(Request):
    text: Annotated[
        str, Field(min_length=MIN_CHARACTERS, max_length=10_000), AfterValidator(_not_the_mark)
    ]


class Redaction(Model):
    replaced: int = Field(description="How many stored places held the text.")
    files: list[str] = Field(description="The binary files that hold it. They are unchanged.")
    related: list[str] = Field(
        description="The sessions that share a past with this one through forks, deleted ones too."
        " They are unchanged, so redact each."
    )
    forks: list[str] = Field(description="Those of `related` that were forked from this one.")


def redact(caller: Caller, session: SessionHandle, text: str) -> Redaction:
    if caller.sessions.find(session.session_id) is None:  # it is deleted, so its turns never end
        deleting.discard_unfinished(session)
    reader = TurnReader(session.records)
    ledger, relatives = reader.ledger(), family.relatives(caller, session)
    forks = [it.session_id for it in relatives if family.is_fork_of(it, session)]
    with audit.Entry(caller, "redaction") as entry:
        record = partial(entry.write, "redacted", session_id=session.session_id)
        replaced, files = rewinding.once_free(lambda: _rewrite(session, Redactor(text), record))

    redactor, schedules = Redactor(text), Schedules(caller.tenant)
    for schedule in schedules.of_session(session.session_id):
        if (prompt := redactor.value(schedule.prompt)) != schedule.prompt:
            schedules.replace_prompt(schedule, prompt)
    replaced += redactor.count

    # The agent may have noted it. The tenant's memory is an operator's to change.
    memories = Memories(store_for(caller.tenant, retry_seconds=5))
    for user in {*filter(None, [ledger.user]), *([None] if caller.operator else [])}:
        if (memory := memories.find(ledger.agent, user)) and _holds(memory, redactor):
            replaced += rewinding.once_free(partial(_rewrite, memory, Redactor(text)))[0]
    related = [it.session_id for it in relatives]
    return Redaction(replaced=replaced, files=files, related=related, forks=forks)


def _holds(memory: SessionHandle, redactor: Redactor) -> bool:
    found = packs.read_all(memory.records, files_of(memory).load().tree.entries.values())
    return any(redactor.is_in(content) for _, content in found)


def _rewrite(
    session: SessionHandle, redactor: Redactor, once_checked: Callable[[], None] = lambda: None
) -> tuple[int, list[str]]:
    """How many places were changed, and the binary files that were not."""
    reader = TurnReader(session.records)
    rewinding.require_idle(reader.ledger())
    with room.holding_json(), session.rewriting() as rewritten:
        rewinding.require_idle(reader.ledger())
        copy, contents = copies.read(session)
        _require_time_for(contents.values())
        once_checked()
        packer = Packer(rewritten.records)
        found = packs.read_all(session.records, contents.values())
        copy, holders = _without_in_files(redactor, copy, found, packer)
        packer.flush()
        copies.write(rewritten, _without_in_conversation(redactor, copy), packer.locations)
    return redactor.count, holders


def _require_time_for(contents: Iterable[StoredFile]) -> None:
    if (size := sum(it.file.size for it in contents)) > MAX_CONTENT_MIB * 2**20:
        detail = (
            f"The files and their earlier versions have {size // 2**20:,} MiB, and a redaction can"
            f" take {MAX_CONTENT_MIB}. Nothing was changed. A fork has no earlier versions: redact"
            " one, and purge this session."
        )
        raise ProblemError(413, "session_too_large", detail)


def _without_in_conversation(redactor: Redactor, copy: SessionCopy) -> SessionCopy:
    transcript = redactor.transcript(copy.transcript)
    subagents = {name: redactor.transcript(it) for name, it in copy.subagents.items()}
    records = {
        name: it if name == layout.LEDGER else it.but(value=redactor.value(it.value))
        for name, it in copy.records.items()
    }
    if redactor.count:  # what a rewind cut off came after the rest, and a fork can resume it
        for name in (it for it in records if it.startswith(past.REWINDS)):
            for cut in records[name].value["transcripts"]:
                cut["entries"] = list(map(unsigned, cut["entries"]))
    events = redactor.events(copy.events)
    if redactor.count and layout.LEDGER in records:  # whoever follows still has the old text
        now = timestamp()
        events += [Event(id=len(events) + 1, type="redacted", turn_id="", created_at=now, data={})]
    return copy.but(transcript=transcript, subagents=subagents, events=events, records=records)


def _without_in_files(
    redactor: Redactor,
    copy: SessionCopy,
    contents: Iterable[tuple[StoredFile, bytes]],
    packer: Packer,
) -> tuple[SessionCopy, list[str]]:
    """A change could break a binary file. So one of the present ones is only named."""
    roots = {name: it for name, it in copy.directories.items() if name in _PRESENT}
    present = {file["sha256"] for root in roots.values() for file in root.files}
    spills = (it for name, it in copy.directories.items() if copies.area_of(name) == "spill")
    spilled = {it["sha256"]: it["path"] for directory in spills for it in directory.files}
    spared, kept = set[str](), {hashlib.sha256().hexdigest()}
    replacements: dict[str, Any] = {}
    for (file, _), content in contents:
        if file.sha256 in present or file.sha256 not in spilled or is_binary(content):
            clean = redactor.content(content)
        else:
            clean = (redactor.task if "/tasks/" in spilled[file.sha256] else redactor.output)(
                content
            )
        if clean != content:
            sha256 = hashlib.sha256(clean).hexdigest()
            replacements[file.sha256] = {"size": len(clean), "sha256": sha256}
            packer.add(sha256, clean)
            spared |= {file.sha256} & present if is_binary(content) else set()
        if clean == content or file.sha256 in spared:
            packer.add(file.sha256, content)
            kept.add(file.sha256)
        del content, clean  # before the next is fetched

    # A digest would let a reader guess the text. What is no longer stored may have held it too.
    unknown = {"sha256": "0" * 64}
    redactor.renamed = lambda it: {} if it in kept else replacements.get(it, unknown)
    holders = [file for root in roots.values() for file in root.files if file["sha256"] in spared]
    renamed = _renamed(redactor, copy)

    def named(path: str) -> str:
        return renamed.get(path, path)

    def changed(file: CopiedFile, whole: Container[str]) -> CopiedFile:
        new = {} if file["sha256"] in whole else replacements.get(file["sha256"], {})
        if not (new or file["path"] in renamed):
            return file
        return cast(CopiedFile, {**file, **new, "path": named(file["path"])})

    def redacted(name: str, directory: CopiedDirectory) -> CopiedDirectory:
        files, listed = (
            directory.files,
            {*directory.removed, *(it["path"] for it in directory.files)},
        )
        if directory.base in roots:  # no snapshot keeps the text, so deleting the file ends it
            files = [*files, *(it for it in holders if it["path"] not in listed)]
        return directory.but(
            files=[changed(it, spared if name in roots else ()) for it in files],
            removed=list(map(named, directory.removed)),
        )

    directories = {name: redacted(name, it) for name, it in copy.directories.items()}
    return copy.but(directories=directories), [named(it["path"]) for it in holders]


def _renamed(redactor: Redactor, copy: SessionCopy) -> dict[str, str]:
    """A new path for each that holds the text, which no other file has."""
    paths = {file["path"] for directory in copy.directories.values() for file in directory.files}
    renamed = {path: new for path in sorted(paths) if (new := redactor.string(path)) != path}
    files = paths - renamed.keys()
    old_folders, new_folders = Folders(files), set[str]()
    for path, new in renamed.items():
        is_taken = new in files or new in old_folders or new in new_folders
        if path_fault(new) or is_taken or not files.isdisjoint(Folders([new])):
            new = renamed[path] = f"{REDACTED}-{random_id()}"
        files.add(new)
        new_folders.update(Folders([new]))
    return renamed
