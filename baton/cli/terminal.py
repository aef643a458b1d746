"""Printing. Titles, answers and file names are untrusted, so control characters are escaped."""

import io
import json
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import IO, Any

import typer
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.table import Table
from rich.text import Text

from baton_client import BatonError

out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

# Control characters other than tab and newline, direction overrides, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 10_000) -> str:
    line = " ".join(plain(text).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def minute(time: str) -> str:
    """A time of the API's, in UTC."""
    when = datetime.fromisoformat(time)
    return f"{when.astimezone(UTC) if when.tzinfo else when:%Y-%m-%d %H:%M}"


def say(text: str = "", style: str | None = None, end: str = "\n") -> None:
    out.print(plain(text), style=style, end=end)


def print_error(text: str) -> None:
    err.print(f"baton: {one_line(text)}", style="red")


def print_bytes(content: bytes) -> None:
    copy_safely(io.BytesIO(content), sys.stdout.buffer)


def copy_safely(source: IO[bytes], target: IO[bytes]) -> None:
    """A file or a pipe gets the exact bytes, and a terminal gets text that is safe to show."""
    if not target.isatty():
        shutil.copyfileobj(source, target)
        return
    for line in source:
        text = plain(line.decode(errors="replace"))
        target.write(text.removesuffix("\n").encode() + b"\n")


def read_secret(label: str) -> str:
    """From a hidden prompt or standard input: an argument would stay in the shell's history."""
    value = typer.prompt(label, hide_input=True, err=True) if sys.stdin.isatty() else read_input()
    if not (value := re.sub(r"[\r\n]\s*\Z", "", value)):
        raise typer.BadParameter(f"The {label.lower()} is empty.")
    return value


def read_input() -> str:
    """Standard input, without a byte order mark or its last line ending."""
    with piped_text(newline=""):
        return sys.stdin.read().removesuffix("\n").removesuffix("\r")


@contextmanager
def piped_text(newline: str | None = None) -> Iterator[None]:
    """In the block, a file or a pipe on standard input is UTF-8, whatever the locale."""
    if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
        sys.stdin.reconfigure(encoding="utf-8-sig", newline=newline)
    try:
        yield
    except UnicodeDecodeError as error:
        fault = f"it has the byte {error.object[error.start]:#04x}"
        raise BatonError(f"Standard input is not UTF-8: {fault}. Save it as UTF-8.") from None


def print_json(value: object) -> None:
    print(json.dumps(value, default=dict))


def print_names(items: list[Any], as_json: bool) -> None:
    if as_json:
        print_json(items)
        return
    for each in items:
        say(each.name)


def print_table(
    headings: list[str], rows: Iterable[Iterable[object]], ids: int = 1, *, whole: bool = False
) -> None:
    """The first `ids` columns are what other commands take, so they are never cut.

    With `whole`, no column is: a row that is wider than the terminal runs on to the next line.
    """
    cells = [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]
    if whole or not out.is_terminal:
        _print_aligned([headings, *cells])
        return
    table = Table(*headings, box=None, pad_edge=False)
    for column in table.columns[:ids]:
        column.no_wrap = True
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def _print_aligned(rows: list[list[str]]) -> None:
    """A pipe has no width to fit, and a `Table` takes longer to lay out than its rows to fetch."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    padded = (map(set_cell_size, row, widths) for row in rows)
    print("\n".join("  ".join(row).rstrip() for row in padded), flush=True)
