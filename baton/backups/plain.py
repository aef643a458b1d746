"""JSON files that are checked by their values, so line endings and blank lines do not matter."""

import codecs
import hashlib
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from baton_client import BatonError

FORMAT = 1


class DamagedError(BatonError):
    """A file of a backup is missing, cut off or changed."""


def checksum(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def checksum_of_list(values: Iterable[object]) -> str:
    """The `checksum` of their list, which an audit trail's may be too long to hold."""
    digest = hashlib.sha256(b"[")
    for number, value in enumerate(values):
        digest.update(b", " * bool(number) + json.dumps(value, sort_keys=True).encode())
    digest.update(b"]")
    return digest.hexdigest()


class Spool:
    """A list that waits on disk."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def append(self, value: object) -> None:
        self._file.write(_encoded(value))

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return map(json.loads, self._file)

    def close(self) -> None:
        self._file.close()


def folder_name(name: str) -> str:
    """Names that differ only in case get different folders, also where the disk ignores case."""
    if re.fullmatch(r"[a-z0-9_-][a-z0-9_.-]{0,99}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9_-]', '-', name)[:64]}~{checksum(name)[:12]}"


def write_json(path: Path, value: object) -> None:
    """The file has its old content or its new one, whenever the program stops."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(_encoded(value, indent=2))
    partial.replace(path)


def write_lines(path: Path, values: Iterable[object]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.writelines(map(_encoded, values))


def read_json(path: Path) -> Any:
    return _parsed(read_text(path), path)


def read_lines(path: Path) -> Iterator[Any]:
    with _opened(path) as file:
        for number, line in enumerate((it for each in file for it in each.splitlines()), 1):
            if line.strip():
                yield _parsed(_decoded(line, path, number), path, number)


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return _decoded(file.read(), path)


def read_index(path: Path) -> dict[str, Any]:
    """`backup.json`, `tenant.json` or `session.json`."""
    index = read_json(path)
    if not isinstance(index, dict) or not isinstance(index.get("format"), int):
        raise DamagedError(f'{path} does not say which format it has, as in "format": 1.')
    if index["format"] > FORMAT:
        raise DamagedError(f"{path} has format {index['format']}, which needs a newer Baton.")
    return index


def _encoded(value: object, indent: int | None = None) -> bytes:
    """Readable UTF-8. A lone surrogate, which UTF-8 cannot hold, becomes its JSON escape."""
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    return f"{text}\n".encode(errors="backslashreplace")


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                file.seek(0)
            yield file
    except OSError as error:
        raise DamagedError(f"{path} cannot be read: {error.strerror}.") from None


def _decoded(content: bytes, path: Path, first_line: int = 1) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise DamagedError(f"{path}, line {line} is not UTF-8, or is cut off.") from None


def _parsed(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        where = f"{path}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise DamagedError(f"{where} is not JSON, or is cut off ({error.msg}).") from None
    except (ValueError, RecursionError) as error:
        raise DamagedError(f"{path} cannot be read as JSON: {error}") from None
