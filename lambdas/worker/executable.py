"""The Claude CLI is larger than a Lambda zip may be, so the zip holds it compressed."""

import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path

import zstandard

ARCHIVE_PATTERN = "claude-*.zst"
# Large, because after each piece this thread waits for the imports to give up the GIL.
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
        with (
            archive.open("rb") as packed,
            tempfile.NamedTemporaryFile(dir=target.parent, delete=False) as partial,
        ):
            zstandard.ZstdDecompressor().copy_stream(packed, partial, _PIECE, _PIECE)
        Path(partial.name).chmod(0o755)
        Path(partial.name).replace(target)
    return target
