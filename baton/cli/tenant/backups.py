"""`baton backup` and `baton restore`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from baton import backups
from baton.backups.report import Progress, Report
from baton.cli.connection import connected
from baton.cli.options import User
from baton.cli.terminal import err, plain, print_error, say
from baton_client import Client

EXIT_PROBLEMS = 1
_LINES_EVERY = 100

Directory = Annotated[Path, typer.Argument(help="The backup's directory.")]


@connected
def backup(
    client: Client,
    directory: Directory,
    all_tenants: Annotated[
        bool, typer.Option("--all-tenants", help="The whole deployment.")
    ] = False,
    user: User = None,
    session: Annotated[str | None, typer.Option(metavar="ID", help="One session.")] = None,
) -> None:
    """Copy a tenant's data into a directory. Run it again to copy what has changed.

    The audit trail is copied too, except with --session.
    """
    with _progress() as progress:
        report = backups.back_up(
            client,
            directory,
            all_tenants=all_tenants,
            user=user,
            session_id=session,
            progress=progress,
        )
    _conclude(report)


@connected
def restore(
    client: Client,
    directory: Directory,
    resume_schedules: Annotated[
        bool, typer.Option("--resume-schedules", help="Otherwise they are restored paused.")
    ] = False,
) -> None:
    """Put a backup's data back. Nothing is overwritten, and it is safe to repeat.

    An audit item that was missing comes back marked as restored.
    """
    with _progress() as progress:
        report = backups.restore(
            client, directory, resume_schedules=resume_schedules, progress=progress
        )
    _conclude(report)


@contextmanager
def _progress() -> Iterator[Progress]:
    """A terminal gets one line that changes, and a log gets a line now and then."""
    with err.status("Starting") as status:

        def show(report: Report) -> None:
            status.update(_counts(report))
            if not err.is_terminal and (report.copied + report.unchanged) % _LINES_EVERY == 0:
                err.print(_counts(report))

        yield show


def _counts(report: Report) -> str:
    return f"Sessions and memories: {report.copied:,} copied, {report.unchanged:,} already there."


def _conclude(report: Report) -> None:
    say(_counts(report))
    for note in report.notes:
        err.print(plain(note), style="yellow")
    for problem in report.problems:
        print_error(problem)
    if report.problems:
        raise typer.Exit(EXIT_PROBLEMS)
