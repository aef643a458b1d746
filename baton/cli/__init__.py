"""The `baton` command: the same against the local stack and a deployed one."""

import io
import sys

from baton.cli import commands

EXIT_ERROR = 5


def run(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # an answer may have what the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    command = commands.command_line(commands.needed_for(arguments))
    try:
        command(arguments, prog_name="baton", obj=[*arguments])  # `advise` repeats them
    except Exception as error:
        from baton.cli.terminal import print_error  # late: `--help` needs no client
        from baton_client import BatonError

        if not isinstance(error, BatonError | OSError):
            raise
        print_error(str(error))
        sys.exit(EXIT_ERROR)
