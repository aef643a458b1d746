"""A workspace that is at every limit at once: of its files, their size, one file, and its paths."""

import argparse
import io
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.limits import copying, going_back
from benchmarks.limits.measuring import Meter, measured_stack
from lambdas.files.archives import (
    MANY_FILES,
    MAX_HELD_MIB,
    MAX_HELD_MIB_OF_MANY,
    MAX_TAR_ENTRIES,
    MAX_TAR_MIB,
)
from lambdas.files.models import MAX_FILE_BYTES
from lambdas.runtime.settings import Limits
from lambdas.service.data.redaction import MAX_CONTENT_MIB
from tests.kit.director import bash

FULL = "A full workspace"
_FILES, _BYTES = Limits().max_workspace_files, Limits().max_workspace_mib * 2**20
_PATH_BYTES = 310
_SMALL_BYTES = 150
"""A patch can then show both versions of them all."""
CHANGE_ALL = """python3 -c '
import glob
for path in glob.glob("src/*/*"):
    with open(path, "r+") as file:
        file.write("#")
'"""

Members = Iterable[tuple[str, bytes]]


@cache
def _source() -> bytes:
    """Python's own library, which compresses as real work does."""
    return b"".join(map(Path.read_bytes, sorted(Path(argparse.__file__).parent.glob("[a-z]*.py"))))


def text(size: int, seed: int = 0) -> bytes:
    start = seed * 37 % (len(_source()) - 10_000)
    body = _source()[start : start + size] if size < 10_000 else _source() * (size // 2**21 + 1)
    return (b" %d\n" % seed + body)[:size]


def project(files: int, size: int) -> Iterator[tuple[str, bytes]]:
    """Two large files, and the rest small."""
    for number in range(files - 2):
        name = f"src/{number // 20:0100d}/".ljust(_PATH_BYTES - 10, "n") + f"{number:07d}.py"
        yield name, text(_SMALL_BYTES, number)
    room = size - (files - 2) * _SMALL_BYTES - 2**10
    yield "large", text(largest := min(room, MAX_FILE_BYTES))
    yield "rest", text(room - largest, 1)


def zip_of(members: Members) -> bytes:
    with zipfile.ZipFile(output := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, True, 1) as archive:
        for name, content in members:
            archive.writestr(name, content)
    return output.getvalue()


def tar_of(members: Members, mode: Any, **level: Any) -> bytes:
    with tarfile.open(fileobj=(output := io.BytesIO()), mode=mode, **level) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return output.getvalue()


def unpack(meter: Meter, name: str, archive: bytes, session_id: str = "", status: int = 200) -> str:
    session_id = session_id or meter.rig.session().id
    meter.request(
        name, "PUT", f"/sessions/{session_id}/archive", status, params=meter.upload(archive)
    )
    return session_id


def archives() -> Meter:
    with measured_stack() as meter:
        deep = zip_of((f"{number}/" + "d/" * 2000 + "f", b"") for number in range(250))
        unpack(meter, "A zip of 250 files, 2,000 deep: refused", deep, status=413)
        for count, mib in ((MANY_FILES, MAX_HELD_MIB), (MAX_TAR_ENTRIES, MAX_HELD_MIB_OF_MANY)):
            most = tar_of(project(count, mib * 2**20), "w:gz", compresslevel=1)
            session_id = unpack(meter, f"{count:,} files of {mib} MiB: upload as a tar.gz", most)
            if count == MANY_FILES:
                _download(meter, f"{count:,} files of {mib} MiB", session_id)
        for name, method, level in (("bzip2", "bz2", {}), ("xz", "xz", {"preset": 0})):
            # Each small file takes 2 KiB of a tar, with its long name.
            members = project(20_000, (MAX_TAR_MIB[name] - 38) * 2**20)
            unpack(
                meter, f"The largest tar.{method}: upload", tar_of(members, f"w:{method}", **level)
            )
        session = meter.rig.session(max_workspace_mib=MAX_CONTENT_MIB)
        total = MAX_CONTENT_MIB * 2**20
        for start in range(0, total, MAX_FILE_BYTES):
            size = min(MAX_FILE_BYTES, total - start)
            held = copying.SECRET.encode().join([text(size // 2, start), text(size // 2)])
            session.put_file(str(start), held[:size])
        meter.rig.override(session)
        copying.redact(meter, f"Files of {MAX_CONTENT_MIB} MiB that hold the text", session.id)
    return meter


def files() -> Meter:
    with measured_stack() as meter:
        session, size = meter.rig.session(), MAX_HELD_MIB_OF_MANY * 2**20
        session_id, what = session.id, f"{_FILES:,} files of {MAX_HELD_MIB_OF_MANY} MiB"
        meter.rig.complete(session, copying.SECRET)
        unpack(meter, f"{what}: upload as a zip", zip_of(project(_FILES, size)), session_id)
        _download(meter, what, session_id)
        session.put_file("rest", session.get_file("rest") + text(_BYTES - size))
        _single_files(meter, session_id)
        turn_id = _change_all(meter, session_id)
        _changes(meter, session_id, turn_id)
        going_back.rewind(meter, FULL, session_id, turn_id)
        going_back.edit(meter, FULL, session_id, turn_id)
        with meter.undone(session_id):
            again = zip_of((name, b"!" + it[1:]) for name, it in project(_FILES, size))
            unpack(meter, f"{what}: upload as a zip, over as many", again, session_id)
            going_back.edit(meter, f"{FULL}, all uploaded since the turn", session_id, turn_id)
        copying.restore(meter, FULL, copying.back_up(meter, FULL, session_id))
        copying.redact(meter, FULL, copying.fork(meter, FULL, session_id, before_turn=turn_id))
    return meter


def _download(meter: Meter, what: str, session_id: str) -> None:
    meter.request(f"{what}: download as a zip", "GET", f"/sessions/{session_id}/archive", 303)


def _single_files(meter: Meter, session_id: str) -> None:
    path = f"/sessions/{session_id}/files"
    meter.request(f"{FULL}: list", "GET", f"{path}?limit=1000", 200)
    meter.request(f"{FULL}: download the largest file", "GET", f"{path}/large", 303)
    with meter.undone(session_id):
        meter.request(f"{FULL}: delete a file", "DELETE", f"{path}/large", 204)
        upload = meter.upload(text(MAX_FILE_BYTES, 2))
        meter.request(f"{FULL}: upload the largest file", "PUT", f"{path}/new", 200, params=upload)


def _change_all(meter: Meter, session_id: str) -> str:
    session = meter.rig.client.session(session_id)
    with meter.measure(f"{FULL}: a turn that changes every small file", "worker", "dispatcher"):
        turn = session.run(meter.rig.plan(bash(CHANGE_ALL), "done"), timeout=840)
    assert turn.status == "completed", turn
    return str(turn.turn_id)


def _changes(meter: Meter, session_id: str, turn_id: str) -> None:
    path = f"/sessions/{session_id}"
    changes = f"{path}/turns/{turn_id}/changes"
    meter.request(f"{FULL}: changes", "GET", f"{changes}?limit=1000", 200)
    meter.request(f"{FULL}: patch", "GET", f"{changes}?format=patch", 303)
    meter.request(f"{FULL}: preview a rewind", "GET", f"{path}/rewind?turn_id={turn_id}", 200)
