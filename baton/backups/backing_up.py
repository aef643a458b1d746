"""From the API to a directory, one session at a time."""

import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from baton.backups import plain
from baton.backups.plain import DamagedError, Spool
from baton.backups.report import Progress, Report, stops_everything
from baton.backups.session_folder import SessionFolder, created_at
from baton_client import ApiError, BatonError, Client
from baton_client.backups import Backups, Json, Kind
from lambdas.files.names import is_litter

INDEX, TENANT_INDEX, REMOVED = "backup.json", "tenant.json", "removed"
KINDS: tuple[Kind, ...] = get_args(Kind)
_Items = Mapping[str, Iterable[Json]]


def back_up(
    client: Client,
    directory: str | os.PathLike[str],
    *,
    all_tenants: bool = False,
    user: str | None = None,
    session_id: str | None = None,
    progress: Progress = lambda _report: None,
) -> Report:
    """Copy the client's tenant, or what one of the options names. A later run updates the copy."""
    if all_tenants + (user is not None) + (session_id is not None) > 1:
        raise BatonError("Choose all tenants, a user or a session, not several of them.")
    directory, tenant = Path(directory), next(Backups(client).items(user))
    own, stack = tenant["id"], tenant["data"]["stack"]
    scope = {"tenant": None if all_tenants else own, "user": user, "session": session_id}
    index = {"format": plain.FORMAT, "scope": scope, "stack": stack, "complete": False}
    _begin(client, directory, index)
    found = (it["namespace"] for it in Backups(client).tenants()) if all_tenants else [own]
    report = Report()
    for namespace in sorted(set(found)):
        api = Backups(client, namespace if all_tenants else None)
        folder = directory / "tenants" / plain.folder_name(namespace)
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / TENANT_INDEX).exists():  # so that a first run which is cut off restores
            plain.write_json(
                folder / TENANT_INDEX, {"format": plain.FORMAT, "namespace": namespace}
            )
        run = _TenantBackup(api, folder, report, progress)
        if session_id is None:
            run.everything(namespace, user)
        else:
            run.one_session(namespace, session_id)
    plain.write_json(directory / INDEX, index | {"complete": True})
    return report


def fetch_contents(api: Backups, backup: Json, wanted: set[str]) -> Iterator[tuple[str, bytes]]:
    """One pack is in memory at a time."""
    sizes = {it["sha256"]: it["size"] for d in backup["directories"].values() for it in d["files"]}
    for pack in backup["packs"]:
        if held := {it: at for it, at in pack["offsets"].items() if it in wanted}:
            body = api.get_pack(pack["url"])
            yield from ((it, body[at : at + sizes[it]]) for it, at in held.items())


def _begin(client: Client, directory: Path, index: Json) -> None:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if (directory / INDEX).exists():
        earlier = plain.read_index(directory / INDEX)
        if earlier.get("scope") != index["scope"]:
            raise BatonError(f"{directory} is a backup of something else. Give another directory.")
        if not _is_same_stack(client, directory, earlier, index):
            raise BatonError(
                f"{directory} is a backup of another stack than {client.url}, and was left as it"
                " is. Check --stage or --url, or give another directory."
            )
    elif not all(it.name[0] == "." or is_litter(it.name, ()) for it in directory.iterdir()):
        raise BatonError(f"{directory} holds other files. Give a new directory, or a backup's.")
    plain.write_json(directory / INDEX, index)


def _is_same_stack(client: Client, directory: Path, earlier: Json, index: Json) -> bool:
    """A backup by release 3 names no stack, so the stack must have something that it holds."""
    if "stack" in earlier:
        return bool(earlier["stack"] == index["stack"])
    held = False
    for path in directory.glob(f"tenants/*/{TENANT_INDEX}"):
        tenant = plain.read_index(path)
        own = {(kind, it) for kind in KINDS for it in tenant.get(kind, [])}
        api = Backups(client, None if index["scope"]["tenant"] else tenant["namespace"])
        if own and any((it["kind"], it["id"]) in own for it in api.items(index["scope"]["user"])):
            return True
        held = held or bool(own or tenant.get("checksums", {}).keys() - {"tenant"})
    return not held


@dataclass
class _TenantBackup:
    api: Backups
    folder: Path
    report: Report
    progress: Progress

    def one_session(self, namespace: str, session_id: str) -> None:
        if not self._session("sessions", session_id):
            raise BatonError(f"There is no session {session_id!r}.")
        _write_items(self.folder, namespace, {"sessions": [session_id], "memories": []}, {})

    def everything(self, namespace: str, user: str | None) -> None:
        ids: dict[str, list[str]] = {kind: [] for kind in KINDS}
        with ExitStack() as spools:
            items = defaultdict[str, Spool](lambda: spools.enter_context(closing(Spool())))
            for item in self.api.items(user):
                if (kind := item["kind"]) not in KINDS:
                    items[plain.folder_name(kind)].append(item)
                elif self._session(kind, item["id"]):
                    ids[kind].append(item["id"])
            self._keep_removed(namespace, ids, items)
            _write_items(self.folder, namespace, ids, items)

    def _session(self, kind: Kind, session_id: str) -> bool:
        """False if it no longer exists."""
        folder = SessionFolder(self.folder / kind / plain.folder_name(session_id))
        try:
            if backup := self.api.get(kind, session_id, unless_version=folder.intact_version()):
                if _are_different(folder.created_at(), created_at(backup["records"])):
                    self._set_aside(kind, folder.path)
                folder.write(backup, partial(fetch_contents, self.api, backup))
                self.report.copied += 1
            else:
                self.report.unchanged += 1
        except (ApiError, DamagedError) as error:
            if isinstance(error, ApiError) and error.code == "session_not_found":
                return False
            if isinstance(error, ApiError) and stops_everything(error):
                raise
            self.report.problems.append(f"{folder.path}: {error}")
        self.progress(self.report)
        return True

    def _keep_removed(self, namespace: str, ids: dict[str, list[str]], items: _Items) -> None:
        """What has gone since the last run moves to a folder that is restored only if named."""
        removed = self.folder / REMOVED
        for kind in KINDS:
            present = set(map(plain.folder_name, ids[kind]))
            folders = filter(Path.is_dir, (self.folder / kind).glob("*"))
            for path in [it for it in folders if it.name not in present]:
                self._set_aside(kind, path)
        gone: defaultdict[str, dict[str, Json]] = defaultdict(dict)
        for path in [*removed.glob("*.jsonl"), *self.folder.glob("*.jsonl")]:
            present = {it["id"] for it in items.get(path.stem, [])}
            with suppress(DamagedError):  # this run replaces it
                gone[path.stem] |= {
                    it["id"]: it for it in plain.read_lines(path) if it["id"] not in present
                }
        if (kept := {kind: [*it.values()] for kind, it in gone.items() if it}) or removed.exists():
            _write_items(removed, namespace, {}, kept)
            self.report.notes.append(f"{removed} holds what was deleted or erased since a backup.")

    def _set_aside(self, kind: Kind, path: Path) -> None:
        """It replaces an older copy of itself, but no other session that once had its id."""
        place = self.folder / REMOVED / kind / path.name
        place.parent.mkdir(parents=True, exist_ok=True)
        if _are_different(
            earlier := SessionFolder(place).created_at(), SessionFolder(path).created_at()
        ):
            _move(place, place.with_name(f"{place.name}~{plain.checksum(earlier)[:8]}"))
        _move(path, place)


def _are_different(created: str | None, other: str | None) -> bool:
    return bool(created and other and created != other)


def _move(folder: Path, to: Path) -> None:
    shutil.rmtree(to, ignore_errors=True)
    folder.rename(to)


def _write_items(folder: Path, namespace: str, ids: dict[str, list[str]], items: _Items) -> None:
    for stale in folder.glob("*.jsonl"):
        if stale.stem not in items:
            stale.unlink()
    for kind, values in items.items():
        plain.write_lines(folder / f"{kind}.jsonl", values)
    checksums = {kind: plain.checksum_of_list(values) for kind, values in items.items()}
    index = {"format": plain.FORMAT, "namespace": namespace, **ids, "checksums": checksums}
    plain.write_json(folder / TENANT_INDEX, index)
