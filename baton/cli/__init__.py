"""The `baton` command: the same against the local stack and a deployed one."""

import sys

import typer

from baton.cli import chat, doctor, files, local, scripted, sessions, transfer
from baton.cli.terminal import complain
from baton.errors import BatonError

EXIT_ERROR = 5

app = typer.Typer(
    help="Claude agents on AWS Lambda, with sessions that any invocation can resume.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
app.command()(chat.chat)
app.command()(scripted.run)
app.command("import")(transfer.import_session)
app.command("export")(transfer.export_session)
app.command()(doctor.doctor)
app.command()(local.serve)
app.command()(local.demo)
app.add_typer(sessions.app, name="sessions")
app.add_typer(files.app, name="files")


def run() -> None:
    try:
        app(prog_name="baton")
    except (BatonError, OSError) as error:
        complain(str(error))
        sys.exit(EXIT_ERROR)
