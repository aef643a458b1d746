"""One session's or memory's folder, to and from the value that the API's backup routes use."""

import hashlib
import re
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from baton.backups import plain
from baton.backups.plain import DamagedError
from baton_client.backups import Json
from lambdas.files.folders import Folders
from lambdas.files.models import path_fault

INDEX = "session.json"
_SHOWN = {"totals/workspace": "workspace", "totals/memory": "memory"}
"""The directories that are written as ordinary files, and their folders."""
_IN_THE_INDEX = ("format", "session_id", "version", "mtime", "active_at", "groups")
_IN_FILES = ("transcript", "subagents", "events", "records", "directories")
# macOS takes 1,024 bytes for a whole path, and Windows none of these characters.
_LONGEST_PATH = 600
_NOT_PORTABLE = re.compile(r'[\\:*?"<>|\x00-\x1f\ud800-\udfff]')
# These would make git skip or convert the files beside them, when a case is committed.
_SPECIAL_TO_GIT = re.compile(r"(^|/)\.git(ignore|attributes)?(/|$)", re.IGNORECASE)
_ATTRIBUTES = ".gitattributes"
_KEEP_EVERY_BYTE = b"* -text -ident -filter !working-tree-encoding\n"

Fetch = Callable[[set[str]], Iterable[tuple[str, bytes]]]
"""Gives the content that has each of these digests."""


class SessionFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._partial = path.with_name(f"{path.name}.partial")
        self._previous = path.with_name(f"{path.name}.previous")

    def read(self, *, check: bool = True) -> Json:
        """Everything but the files' contents. With `check`, it must be as it was written."""
        index = plain.read_index(self.path / INDEX)
        try:
            records = (it for name in ("turns", "records") for it in self._lines(name))
            backup = {
                **{name: index[name] for name in _IN_THE_INDEX},
                "transcript": self._lines("transcript"),
                "subagents": {it: self._lines(_subagent_file(it)) for it in index["subagents"]},
                "events": self._lines("events"),
                "records": {it.pop("name"): it for it in records},
                "directories": plain.read_json(self.path / "files.json"),
            }
        except (KeyError, TypeError, AttributeError) as error:
            raise DamagedError(f"{self.path} lacks a field: {error}.") from None
        if check and plain.checksum(backup) != index.get("checksum"):
            raise DamagedError(f"{self.path} is cut off, or was changed after it was written.")
        return backup

    def contents(
        self, backup: Json, at_hand: Mapping[str, bytes] = {}
    ) -> Iterator[tuple[str, bytes]]:
        """Each content that `backup` needs, with its digest, one at a time."""
        for sha256, places in _places(backup).items():
            if (content := at_hand.get(sha256) or self._content(sha256, places)) is None:
                raise DamagedError(f"{self.path / places[0]} is missing, or was changed.")
            yield sha256, content

    def intact_version(self) -> str | None:
        """None unless every file is as it was written."""
        if self._previous.exists() and not self.path.exists():  # `write` was cut off at its end
            self._previous.rename(self.path)
        if not (self.path / _ATTRIBUTES).exists():  # release 3 wrote none
            return None
        with suppress(DamagedError):
            backup = self.read()
            for _ in self.contents(backup):
                pass
            return str(backup["version"])
        return None

    def created_at(self) -> str | None:
        with suppress(DamagedError, KeyError, TypeError):
            return created_at({it["name"]: it for it in self._lines("records")})
        return None

    def write(self, backup: Json, fetch: Fetch) -> None:
        """Replace the folder, whole. Only contents that the old one lacks are fetched."""
        for leftover in (self._partial, self._previous):
            shutil.rmtree(leftover, ignore_errors=True)
        self._partial.mkdir(parents=True)
        (self._partial / _ATTRIBUTES).write_bytes(_KEEP_EVERY_BYTE)
        self._write_contents(backup, fetch)
        self._write_values(backup)
        if self.path.exists():
            self.path.rename(self._previous)
        self._partial.rename(self.path)
        shutil.rmtree(self._previous, ignore_errors=True)

    def _write_values(self, backup: Json) -> None:
        folder, records = self._partial, [{"name": n, **it} for n, it in backup["records"].items()]
        lists = {
            "transcript": backup["transcript"],
            "events": backup["events"],
            "turns": [it for it in records if it["name"].startswith("turn/")],
            "records": [it for it in records if not it["name"].startswith("turn/")],
            **{_subagent_file(subpath): it for subpath, it in backup["subagents"].items()},
        }
        for name, values in lists.items():
            plain.write_lines(folder / f"{name}.jsonl", values)
        plain.write_json(folder / "files.json", backup["directories"])
        index = {name: backup[name] for name in _IN_THE_INDEX}
        checksum = plain.checksum({name: backup[name] for name in (*_IN_THE_INDEX, *_IN_FILES)})
        index |= {"subagents": list(backup["subagents"]), "checksum": checksum}
        plain.write_json(folder / INDEX, index)

    def _write_contents(self, backup: Json, fetch: Fetch) -> None:
        places, old = _places(backup), self._old_places()

        def store(sha256: str, content: bytes) -> None:
            if hashlib.sha256(content).hexdigest() != sha256:
                raise DamagedError(f"The stored content of {places[sha256][0]} is damaged.")
            for place in places[sha256]:
                (self._partial / place).parent.mkdir(parents=True, exist_ok=True)
                (self._partial / place).write_bytes(content)

        lacking = set()
        for sha256 in places:
            if (content := self._content(sha256, old.get(sha256, []))) is None:
                lacking.add(sha256)
            else:
                store(sha256, content)
        for sha256, content in fetch(lacking):
            store(sha256, content)

    def _old_places(self) -> dict[str, list[str]]:
        with suppress(DamagedError):
            return _places(self.read())
        return {}

    def _content(self, sha256: str, places: list[str]) -> bytes | None:
        """macOS, and git on it, change how a name's accents are spelled."""
        respelled = (unicodedata.normalize(form, it) for it in places for form in ("NFC", "NFD"))
        for place in chain(places, respelled):
            with suppress(OSError):
                if content := as_written((self.path / place).read_bytes(), sha256):
                    return content
        return b"" if sha256 == hashlib.sha256().hexdigest() else None

    def _lines(self, name: str) -> list[Json]:
        return list(plain.read_lines(self.path / f"{name}.jsonl"))


def created_at(records: Json) -> str | None:
    """Tells apart two sessions with one id, which a purge or an expiry frees. A memory has none."""
    return str(records["ledger"]["value"]["created_at"]) if "ledger" in records else None


def as_written(content: bytes, sha256: str) -> bytes | None:
    """The content with this digest, if at most its line endings have changed, as git does it."""

    def candidates() -> Iterator[bytes]:
        yield content
        yield (unix := content.replace(b"\r\n", b"\n"))
        yield unix.replace(b"\n", b"\r\n")

    return next((it for it in candidates() if hashlib.sha256(it).hexdigest() == sha256), None)


def _subagent_file(subpath: str) -> str:
    return f"subagents/{plain.folder_name(subpath.removeprefix('subagents/'))}"


def _places(backup: Json) -> dict[str, list[str]]:
    """Where in the folder each content is: under its own names if it can be, or else its digest."""
    places: defaultdict[str, list[str]] = defaultdict(list)
    for name, directory in backup["directories"].items():
        shown = portable_paths(directory["files"]) if name in _SHOWN else set()
        for file in directory["files"]:
            if file["path"] in shown:
                places[file["sha256"]].append(f"{_SHOWN[name]}/{file['path']}")
            elif file["size"]:
                places.setdefault(file["sha256"], [])
    return {it: named or [f"contents/{plain.folder_name(it)}"] for it, named in places.items()}


def portable_paths(files: list[Json]) -> set[str]:
    """The regular files whose names every disk can hold, and tell from each other."""

    def folded(path: str) -> str:
        return unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())

    holdable = [
        path
        for path in (file["path"] for file in files if file["kind"] == "file")
        if not (path_fault(path) or _NOT_PORTABLE.search(path) or _SPECIAL_TO_GIT.search(path))
        and len(path.encode()) <= _LONGEST_PATH
    ]
    paths = {file["path"] for file in files}
    names = chain(paths, (it for it in Folders(paths) if it not in paths))
    needed = set(map(folded, chain(holdable, Folders(holdable))))
    uses = Counter(it for it in map(folded, names) if it in needed)
    return {it for it in holdable if all(uses[folded(part)] == 1 for part in (it, *Folders([it])))}
