"""The Claude CLI is larger than a Lambda zip may be, so the zip holds it compressed."""

import mmap
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import IO

import zstandard

ARCHIVE_PATTERN = "claude-*.zst"
# After each call this thread waits for the imports to give up the GIL, so it makes few: the
# archive is mapped rather than read, and the pieces are large.
_PIECE = 16 * 2**20


def cli_path() -> Path | None:
    """None where there is no archive, and the SDK has the CLI that it came with."""
    if start_unpacking().exception():
        start_unpacking.cache_clear()
    return start_unpacking().result()


@cache
def start_unpacking() -> Future[Path | None]:
    return ThreadPoolExecutor(1).submit(_unpack)


def _unpack() -> Path | None:
    archive = next(Path(__file__).parents[2].glob(ARCHIVE_PATTERN), None)
    if archive is None:
        return None
    target = Path(tempfile.gettempdir(), f"baton-{archive.stem}")
    if not target.exists():
        # /tmp outlives a timeout, so a half-written file must never have the final name.
        with tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as partial:
            _decompress(archive, partial)
        Path(partial.name).chmod(0o755)
        Path(partial.name).replace(target)
    return target


def _decompress(archive: Path, target: IO[bytes]) -> None:
    """In a new VM, writing costs more than decompressing, so two buffers let them overlap."""
    with (
        archive.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as packed,
        zstandard.ZstdDecompressor().stream_reader(memoryview(packed)) as reader,
        ThreadPoolExecutor(1) as writer,
    ):
        piece, spare = memoryview(bytearray(_PIECE)), memoryview(bytearray(_PIECE))
        writing = writer.submit(target.write, b"")
        while size := reader.readinto(piece):
            writing.result()
            writing = writer.submit(target.write, piece[:size])
            piece, spare = spare, piece
        writing.result()
