"""Sessions as Claude Code keeps them on disk: `<id>.jsonl`, and subagents under `<id>/`."""

import codecs
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from baton.errors import BatonError
from lambdas.api.schemas import SUBAGENT_PATH, UUID, not_json
from lambdas.turns.entries import Entry
from lambdas.turns.files import MAX_FILE_BYTES

# In a store, the SDK keeps a subagent's `.meta.json` as an entry of this type.
_METADATA = "agent_metadata"


@dataclass(frozen=True)
class LocalSession:
    session_id: str
    entries: list[Entry]
    subagents: dict[str, list[Entry]]


def locate(name: str) -> Path:
    """A file's path, or the id of one of this user's Claude Code sessions."""
    if not re.fullmatch(UUID, name):
        return Path(name)
    projects = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude", "projects")
    if found := next(projects.glob(f"*/{name}.jsonl"), None):
        return found
    raise BatonError(f"There is no session {name} under {projects}.")


def read(path: Path) -> LocalSession:
    entries = _lines(path)
    names = (path.stem, *(entry.get("sessionId") for entry in entries))
    session_id = next((n for n in names if isinstance(n, str) and re.fullmatch(UUID, n)), None)
    if session_id is None or not entries:
        raise BatonError(f"{path} does not hold a Claude Code session.")
    folder = path.parent / session_id
    subagents = {}
    for file in sorted(folder.glob("subagents/**/*.jsonl")):
        lines, sidecar = _lines(file), file.with_suffix(".meta.json")
        if sidecar.exists():
            lines.append({**_entry(sidecar.read_bytes(), str(sidecar)), "type": _METADATA})
        subagents[file.relative_to(folder).with_suffix("").as_posix()] = lines
    return LocalSession(session_id, entries, subagents)


def write(session: LocalSession, directory: Path) -> Path:
    for subpath, entries in session.subagents.items():
        if not re.fullmatch(SUBAGENT_PATH, subpath):
            raise BatonError(f"The subagent path {subpath!r} is not safe to write.")
        file = directory / session.session_id / f"{subpath}.jsonl"
        _write_lines(file, (each for each in entries if each.get("type") != _METADATA))
        if metadata := [each for each in entries if each.get("type") == _METADATA]:
            fields = {name: value for name, value in metadata[-1].items() if name != "type"}
            file.with_suffix(".meta.json").write_text(json.dumps(fields))
    path = directory / f"{session.session_id}.jsonl"
    _write_lines(path, session.entries)
    return path


def _lines(path: Path) -> list[Entry]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise BatonError(f"{path} is too large: {MAX_FILE_BYTES // 2**20} MiB at most.")
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    return [_entry(line, f"{path}, line {n}") for n, line in enumerate(lines, 1) if line.strip()]


def _entry(text: bytes, where: str) -> Entry:
    try:
        entry = json.loads(text.decode("utf-8-sig"), parse_constant=not_json)
    except (ValueError, RecursionError) as error:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else error
        raise BatonError(
            f"{where} is torn or is not UTF-8 JSON ({cause}). Nothing was imported."
        ) from None
    if not isinstance(entry, dict):
        raise BatonError(f"{where} is not a JSON object. Nothing was imported.")
    return entry


def _write_lines(path: Path, entries: Iterable[Entry]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        file.writelines(json.dumps(entry, separators=(",", ":")) + "\n" for entry in entries)
