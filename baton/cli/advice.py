"""Spells out a command for the user to run next."""

import shlex
from collections.abc import Iterator

import typer

from baton.cli.terminal import err, plain


def advise(context: typer.Context, text: str, *options: str, without: str | None = None) -> None:
    """Print `text`, and then the command that was given, with `options` added."""
    given = list(_without_token(context.obj))
    end = given.index("--") if "--" in given else len(given)
    before = [each for each in given[:end] if each != without]
    err.print(plain(f"{text}\n{shlex.join(['baton', *before, *options, *given[end:]])}"))


def _without_token(arguments: list[str]) -> Iterator[str]:
    """Standard error often ends up in a log."""
    for previous, each in zip(["", *arguments], arguments, strict=False):
        if previous == "--token":
            yield "TOKEN"
        else:
            yield "--token=TOKEN" if each.startswith("--token=") else each
