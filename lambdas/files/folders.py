"""The directories that paths imply. No I/O."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator


class Folders:
    """Every directory above any of `paths`. They come in order, each before those inside it.

    Only the innermost are held: a set of them all grows with the square of a path's depth.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._innermost = sorted({path[: path.rfind("/") + 1] for path in paths})

    def __contains__(self, path: object) -> bool:
        at = bisect_left(self._innermost, prefix := f"{path}/")
        return at < len(self._innermost) and self._innermost[at].startswith(prefix)

    def __iter__(self) -> Iterator[str]:
        previous = ""
        for folder in self._innermost:
            ends, end = [], len(folder)
            while not previous.startswith(folder[:end]):
                ends.append(end - 1)
                end = folder.rfind("/", 0, end - 1) + 1
            yield from (folder[:it] for it in reversed(ends))
            previous = folder
