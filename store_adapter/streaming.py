"""JSON that is too large to hold as objects, which take several times the memory of its text."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from .errors import TooLargeError

PIECE_BYTES = 2**18

_ITEMS_AT_ONCE = 100
_ENCODER = json.JSONEncoder(separators=(",", ":"))
_DECODER = json.JSONDecoder()
_DELIMITER = re.compile(r"\s*([\[,\]])\s*")


@dataclass(frozen=True)
class Written:
    """A value as pieces of its JSON. It may be a `Put`'s value."""

    pieces: Iterable[bytes]

    def joined(self, max_bytes: int) -> bytes:
        text = io.BytesIO()
        for piece in self.pieces:
            text.write(piece)
            if text.tell() > max_bytes:
                raise TooLargeError(f"The JSON would be more than {max_bytes // 2**20} MiB.")
        return text.getvalue()


def array(items: Iterable[object]) -> Written:
    """It can be read once, and takes each item only then. An item may be `Written`."""

    def parts() -> Iterator[Iterable[bytes]]:
        for is_written, run in groupby(items, lambda it: isinstance(it, Written)):
            if is_written:
                yield from map(_pieces, run)
            while not is_written and (batch := list(islice(run, _ITEMS_AT_ONCE))):
                yield [_ENCODER.encode(batch)[1:-1].encode()]

    return Written(_enclosed(b"[", parts(), b"]"))


def mapping(members: Iterable[tuple[str, object]]) -> Written:
    """Like `array`, for an object."""

    def member(name: str, value: object) -> Iterator[bytes]:
        yield from (*_pieces(name), b":")
        yield from _pieces(value)

    return Written(_enclosed(b"{", (member(*it) for it in members), b"}"))


def items(pieces: Iterable[bytes]) -> Iterator[tuple[Any, str]]:
    """Each item of an array, with its text. Raises `ValueError` if the pieces are not an array."""
    rest, text, at, expected = codecs.iterdecode(pieces, "utf-8"), "", 0, "["
    while True:
        # An item counts once the delimiter after it is there, since a number may have been cut.
        if (before := _DELIMITER.match(text, at)) and before[1] == expected:
            start = before.end()
            if expected == "[" and text[start : start + 1] == "]":
                at = start + 1
                break
            try:
                value, end = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError:
                pass
            else:
                if after := _DELIMITER.match(text, end):
                    yield value, text[start:end]
                    at, expected = end, ","
                    if after[1] == "]":
                        at = after.end()
                        break
                    continue
        text, at = _doubled(text[at:], rest), 0
    if text[at:].strip() or any(map(str.strip, rest)):
        raise ValueError("Something follows the array")


def sliced(text: bytes) -> Iterator[bytes]:
    return (text[at : at + PIECE_BYTES] for at in range(0, len(text), PIECE_BYTES))


def _doubled(text: str, rest: Iterator[str]) -> str:
    """So that a long item is tried only a few times."""
    more, size = [], 0
    while size <= len(text) and (piece := next(rest, "")):
        more.append(piece)
        size += len(piece)
    if not more:
        raise ValueError("The array is malformed or cut off")
    return "".join([text, *more])


def _pieces(value: object) -> Iterable[bytes]:
    return value.pieces if isinstance(value, Written) else [_ENCODER.encode(value).encode()]


def _enclosed(opening: bytes, parts: Iterable[Iterable[bytes]], closing: bytes) -> Iterator[bytes]:
    yield opening
    for position, part in enumerate(parts):
        if position:
            yield b","
        yield from part
    yield closing
