"""The Claude CLI is larger than a Lambda zip may be, so the zip holds it compressed."""

import mmap
import os
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import IO

import zstandard

ARCHIVE_PATTERN = "claude-*.zst"
_BUNDLE = Path(__file__).parents[3]
# After each call this thread waits for the imports to give up the GIL, so it makes few: the
# archive is mapped rather than read, and the pieces are large.
_PIECE = 16 * 2**20
# Read now: during a turn it is the turn's own directory, which is wiped.
_DIRECTORY = Path(tempfile.gettempdir())


def cli_path() -> Path | None:
    """None where there is no archive, and the SDK has the CLI that it came with."""
    unpacking = start_unpacking()
    if unpacking.exception() or ((path := unpacking.result()) and not os.access(path, os.X_OK)):
        start_unpacking.cache_clear()  # it failed, or a tool has since removed the file
    return start_unpacking().result()


@cache
def start_unpacking() -> Future[Path | None]:
    return ThreadPoolExecutor(1).submit(_unpack)


def _unpack() -> Path | None:
    archive = next(_BUNDLE.glob(ARCHIVE_PATTERN), None)
    if archive is None:
        return None
    target = _DIRECTORY / f"baton-{archive.stem}"
    if not os.access(target, os.X_OK):
        # /tmp outlives a timeout, so a half-written file must never have the final name.
        with tempfile.TemporaryDirectory(dir=_DIRECTORY) as folder:
            partial = Path(folder, target.name)
            with partial.open("wb") as file:
                _decompress(archive, file)
            partial.chmod(0o755)
            partial.replace(target)
    return target


def _decompress(archive: Path, target: IO[bytes]) -> None:
    """In one thread: Lambda has two cores here, and the imports need the other."""
    with (
        archive.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as packed,
        zstandard.ZstdDecompressor().stream_reader(memoryview(packed)) as reader,
    ):
        piece = memoryview(bytearray(_PIECE))
        while size := reader.readinto(piece):
            target.write(piece[:size])
