"""Backing up and restoring one session or one memory. Files travel through S3, not the API."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal

from pydantic import Field

from lambdas.files import packs
from lambdas.files.models import File, Location, Source, StoredFile, path_fault
from lambdas.files.packs import Packer
from lambdas.runtime.stores import store_for
from lambdas.service import audit
from lambdas.service.access.caller import Caller, digest
from lambdas.service.data import copies
from lambdas.service.data.copies import SessionCopy
from lambdas.service.files import room
from lambdas.service.history import deleting
from lambdas.service.problems import ProblemError
from lambdas.tenants.memories import Memories
from lambdas.turns.layout import LEDGER
from lambdas.turns.models import Model, Turn
from store_adapter import (
    BlockingStore,
    Put,
    Records,
    SessionHandle,
    SessionNotFoundError,
    streaming,
)

Kind = Literal["sessions", "memories"]

LINK_SECONDS = 3600
_RESTORED = "restored"
"""The record that says which backup a session was restored from."""


class Pack(Model):
    """An object that holds files' contents, each at an offset, by digest.

    In a backup, fetch it from `url` with no credentials. In a restore, `upload_id` names it.
    """

    url: str | None = None
    upload_id: str | None = None
    size: int
    offsets: dict[str, int]


class SessionBackup(SessionCopy):
    packs: list[Pack]


class Restored(Model):
    created: bool = Field(description="False if it was there already.")
    unfinished_turns: list[str] = Field(description="These were restored as cancelled.")


def store_of(kind: Kind, tenant: str) -> BlockingStore:
    store = store_for(tenant, retry_seconds=5)
    return store.blocking if kind == "sessions" else Memories(store).blocking


def existing(kind: Kind, tenant: str, session_id: str) -> SessionHandle:
    if found := store_of(kind, tenant).find(session_id):
        return found
    raise SessionNotFoundError(f"There is no session {session_id[:64]!r}.")


def named(kind: Kind, item_id: str) -> audit.Details:
    """A memory's id follows from its user's name, which an erasure could not take out of it."""
    return {"session_id": item_id} if kind == "sessions" else {"target": kind}


def back_up(session: SessionHandle, before: Turn | None = None) -> bytes:
    """The JSON of a `SessionBackup`: of all the session, or of what a turn started from."""
    with room.BACKUP.enforced() as size:
        dump = copies.dump_before(session, before, size) if before else copies.dump(session, size)
        dump.records.pop(_RESTORED, None)
        return dump.text(size, packs=streaming.array(_packs(session, dump.contents)))


def _packs(session: SessionHandle, contents: dict[str, StoredFile]) -> Iterator[dict[str, object]]:
    """A link to each object that holds any of `contents`."""
    packer = Packer(session.records)
    for sha256, (_, source) in contents.items():
        if isinstance(source, bytes):  # format 1 kept it in a record
            packer.add(sha256, source)
    packer.flush()
    offsets: defaultdict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    for sha256, (_, source) in contents.items():
        place = source if isinstance(source, Location) else packer.locations[sha256]
        offsets[place.object_id, place.object_size][sha256] = place.offset
    for (object_id, size), held in offsets.items():
        url = session.records.attachment_url(object_id, LINK_SECONDS)
        yield dict(Pack(url=url, size=size, offsets=held))


def restore(caller: Caller, kind: Kind, tenant: str, backup: SessionBackup) -> Restored:
    """The session appears whole or not at all. Nothing wakes it, counts it or tells of it."""
    store, origin = store_of(kind, tenant), digest(backup.session_id, backup.version)
    live = store.find(backup.session_id)
    present, cancelled = live or store.deleted.find(backup.session_id), list[str]()
    recorded = audit.recorded(
        replace(caller, tenant=tenant), "restore", "from_backup", **named(kind, backup.session_id)
    )
    if present is None:
        _require_complete(backup)
        times = {"mtime": backup.mtime, "active_at": backup.active_at}
        with recorded, store.draft(backup.session_id, **times) as draft:
            copies.write(draft, backup, _attached(caller, draft.records, backup.packs))
            # Such a turn may have gone on since the backup, and its commands would run twice.
            cancelled = deleting.discard_unfinished(draft)
            draft.records.commit(Put(_RESTORED, origin))
    else:
        mark = present.records.get(_RESTORED)
        if not (mark and mark.value == origin) and copies.version_of(present) != backup.version:
            where = "there already" if live else "among the deleted sessions. Restore or purge that"
            raise ProblemError(409, "restore_conflict", f"Another version of it is {where}.")
        if not live:
            with recorded:
                cancelled = deleting.discard_unfinished(present)
                present.records.commit(Put(_RESTORED, origin), touch=False)
                present.undelete()
    for pack in backup.packs:
        caller.sessions.discard_upload(str(pack.upload_id), caller.scope)
    return Restored(created=live is None, unfinished_turns=cancelled)


def _require_complete(backup: SessionBackup) -> None:
    def invalid(detail: str) -> ProblemError:
        return ProblemError(422, "invalid_request", detail)

    if len(backup.bases_first()) < len(backup.directories):
        raise invalid("directories: Each base must be another of them, with no circle.")
    held = {sha256: (pack, at) for pack in backup.packs for sha256, at in pack.offsets.items()}
    for file in (File(**it) for each in backup.directories.values() for it in each.files):
        if fault := path_fault(file.path):
            raise invalid(f"directories: {fault}")
        pack, offset = held.get(file.sha256, (None, 0))
        if file.size and not (pack and pack.upload_id and 0 <= offset <= pack.size - file.size):
            detail = f"packs: None holds the content of {file.path[:200]!r}. Upload it."
            raise ProblemError(422, "contents_needed", detail)
        if pack and file.size >= packs.LARGE_BYTES and file.size != pack.size:
            raise invalid(f"packs: {file.path[:200]!r} is large, so it needs a pack to itself.")
    count = backup.records[LEDGER].value.get("events", 0) if LEDGER in backup.records else 0
    if [event.id for event in backup.events] != list(range(1, count + 1)):
        raise invalid(f"events: The ledger counts {count}, and each must be there, in order.")


def _attached(caller: Caller, records: Records, uploaded: list[Pack]) -> dict[str, Source]:
    def attach(pack: Pack) -> dict[str, Source]:
        object_id = caller.sessions.attach_upload(str(pack.upload_id), records, caller.scope)
        if object_id is None:
            raise ProblemError(404, "upload_not_found", "packs: One was never uploaded.")
        return {sha256: Location(object_id, at, pack.size) for sha256, at in pack.offsets.items()}

    with ThreadPoolExecutor(packs.TRANSFERS) as pool:
        return {sha256: it for found in pool.map(attach, uploaded) for sha256, it in found.items()}
