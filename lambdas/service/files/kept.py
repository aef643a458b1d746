"""What a warm function keeps, so that each page of a list does not make all of it again.

A key is read from the store in every request, after the caller is checked and before the value is
made. It must differ whenever the value would. A transcript's version names its tenant and one life
of its session, and a tree's version stands for its content, so no key leads to another's data.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Last:
    """One value. Those who get it must not change it."""

    def __init__(self) -> None:
        self._kept: tuple[object, Any] | None = None

    def get(self, key: object, make: Callable[[], T]) -> T:
        if (kept := self._kept) and kept[0] == key:
            return cast(T, kept[1])
        del kept
        self.clear()  # first, since there may be no room for both
        self._kept = key, (value := make())
        return value

    def clear(self) -> None:
        self._kept = None


transcript, subpaths, listing = Last(), Last(), Last()


def forget() -> None:
    for each in (transcript, subpaths, listing):
        each.clear()
