"""Which routes and commands `cases.py` lacks."""

from collections.abc import Iterator
from typing import Any

from baton.cli.commands import COMMANDS, command_line
from benchmarks.routes import callers, cases


def _commands(command: Any, *path: str) -> Iterator[str]:
    if not hasattr(command, "commands"):
        yield " ".join(path)
    for name in getattr(command, "commands", ()):
        yield from _commands(command.get_command(None, name), *path, name)


def missing() -> list[str]:
    """The routes and the commands that have no case."""
    routes = callers.OPERATIONS.keys() - {
        callers.operation_of(it.request)[0] for it in cases.ROUTES
    }
    groups = cases.LISTINGS, cases.COMMANDS, cases.WITH_TURNS, cases.NOTHING_GROWS
    lines = [f"{it} " for group in groups for it in group]
    absent = (
        it
        for it in _commands(command_line(tuple(COMMANDS)))
        if not any(line.startswith(f"{it} ") for line in lines)
    )
    return [*sorted(routes), *(f"baton {it}" for it in absent)]
