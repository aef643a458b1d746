"""From a directory to the API, one session at a time."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from baton.backups import plain, session_folder
from baton.backups.backing_up import INDEX, KINDS, REMOVED, TENANT_INDEX
from baton.backups.plain import DamagedError
from baton.backups.report import Progress, Report, stops_everything
from baton.backups.session_folder import SessionFolder
from baton_client import ApiError, BatonError, Client
from baton_client.backups import Backups, Json, Kind
from lambdas.files.packs import LARGE_BYTES, PACK_BYTES

_ITEMS_PER_REQUEST = 25
_SET_AGAIN = ("secrets", "connections")


def restore(
    client: Client,
    directory: str | os.PathLike[str],
    *,
    resume_schedules: bool = False,
    progress: Progress = lambda _report: None,
) -> Report:
    """Restore a backup, or a tenant's, `removed` or session's folder in one. It overwrites nothing.

    Each tenant goes back under its own name. If `client` names a tenant, a backup of one tenant
    goes to that one instead.
    """
    directory, report, renamed = Path(directory), Report(), "X-Tenant-Id" in client.headers
    if (directory / session_folder.INDEX).exists():
        api = Backups(client, None if renamed else _namespace_above(directory))
        kind: Kind = "memories" if directory.resolve().parent.name == "memories" else "sessions"
        _TenantRestore(api, report, progress).session(kind, directory)
        return report
    folders = [directory]
    if not (directory / TENANT_INDEX).exists():
        if not (directory / INDEX).exists():
            raise BatonError(f"{directory} is no backup: it has no {INDEX}.")
        folders = sorted(it for it in directory.glob("tenants/*") if it.is_dir())
        with _named(report):
            index = plain.read_index(directory / INDEX)
            renamed &= index["scope"]["tenant"] is not None
            if not index.get("complete"):
                raise DamagedError(f"{directory} is from a backup that did not finish.")
    for folder in folders:
        with _named(report):
            tenant = plain.read_index(folder / TENANT_INDEX)
            api = Backups(client, None if renamed else tenant["namespace"])
            run = _TenantRestore(api, report, progress)
            run.sessions(folder, tenant)
            run.items(folder, tenant, resume_schedules)
        if (removed := folder / REMOVED).exists():
            report.notes.append(f"{removed} was left out. To restore it too, name that folder.")
    return report


def _namespace_above(session: Path) -> str:
    for folder in session.resolve().parents[1:3]:
        if (folder / TENANT_INDEX).exists():
            return str(plain.read_index(folder / TENANT_INDEX)["namespace"])
    raise BatonError(f"{session} is outside its backup, so say whose it is with --tenant.")


def upload_contents(api: Backups, contents: Iterable[tuple[str, bytes]]) -> list[Json]:
    """Pack them as the store does: small ones together, and each large one by itself."""

    def uploaded(held: dict[str, bytes]) -> Json:
        offsets, size = {}, 0
        for sha256, content in held.items():
            offsets[sha256], size = size, size + len(content)
        return {
            "upload_id": api.put_pack(b"".join(held.values())),
            "size": size,
            "offsets": offsets,
        }

    packs, small, small_bytes = [], dict[str, bytes](), 0
    for sha256, content in contents:
        if len(content) >= LARGE_BYTES:
            packs.append(uploaded({sha256: content}))
        elif content:
            if small_bytes + len(content) > PACK_BYTES:
                packs.append(uploaded(small))
                small, small_bytes = {}, 0
            small[sha256], small_bytes = content, small_bytes + len(content)
    return [*packs, uploaded(small)] if small else packs


@contextmanager
def _named(report: Report, what: object = "") -> Iterator[None]:
    """A fault in one part of a backup is reported, and the rest goes on."""
    try:
        yield
    except DamagedError as error:
        report.problems.append(str(error))
    except KeyError as error:
        report.problems.append(f"An index of the backup lacks the field {error}.")
    except ApiError as error:
        if stops_everything(error):
            raise
        report.problems.append(f"{what}: {error}")


@dataclass
class _TenantRestore:
    api: Backups
    report: Report
    progress: Progress

    def sessions(self, folder: Path, index: Json) -> None:
        """Those that the index lists, and any that a backup which was cut off has added."""
        for kind in KINDS:
            listed = {folder / kind / plain.folder_name(it) for it in index.get(kind, [])}
            whole = (
                it for it in (folder / kind).glob("*") if it.suffix not in (".partial", ".previous")
            )
            for path in sorted(listed.union(it for it in whole if it.is_dir())):
                self.session(kind, path)

    def session(self, kind: Kind, path: Path) -> None:
        with _named(self.report, path):
            folder = SessionFolder(path)
            backup = folder.read()
            restored = self._put(kind, folder, backup)
            self.report.copied += restored["created"]
            self.report.unchanged += not restored["created"]
            if restored["created"] and restored["unfinished_turns"]:
                self.report.notes.append(
                    f"Session {backup['session_id']} had an unfinished turn, which is restored as"
                    " cancelled."
                )
        self.progress(self.report)

    def items(self, folder: Path, index: Json, resume_schedules: bool) -> None:
        for kind, checksum in index.get("checksums", {}).items():
            path = folder / f"{plain.folder_name(kind)}.jsonl"
            with _named(self.report, path):
                if plain.checksum_of_list(plain.read_lines(path)) != checksum:
                    raise DamagedError(f"{path} is cut off, or was changed after it was written.")
                if kind in _SET_AGAIN:
                    self.report.notes.append(f"Set the {kind} in {path} again: none was copied.")
                    continue
                items = plain.read_lines(path)
                while batch := list(islice(items, _ITEMS_PER_REQUEST)):
                    reply = self.api.put_items(batch, resume_schedules=resume_schedules)
                    self.report.problems += (f"{path}: {it}" for it in reply["conflicts"])
                if kind == "schedules" and not resume_schedules:
                    self.report.notes.append(
                        f"Each schedule that was restored from {path} is paused."
                    )

    def _put(self, kind: Kind, folder: SessionFolder, backup: Json) -> Json:
        """The first try has no contents, so that a repeat or a conflict uploads nothing."""
        try:
            return self.api.put(kind, backup | {"packs": []})
        except ApiError as error:
            if error.code != "contents_needed":
                raise
        packs = upload_contents(self.api, folder.contents(backup))
        return self.api.put(kind, backup | {"packs": packs})
