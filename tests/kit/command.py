"""The `baton` command, run as a user runs it."""

import io
import os
import re
import signal
import subprocess
import sys
from contextlib import chdir, contextmanager
from unittest import mock

BATON = [sys.executable, "-m", "baton"]


def invoke(*arguments, env=None, cwd=".", input="", terminal=False, screen=False, encoding="utf-8"):
    """Runs the command in this process. Not for one that waits for a signal.

    `terminal` makes its standard input a terminal, and `screen` its standard output.
    """
    import baton.cli.terminal  # noqa: F401 - its consoles must not take one call's streams for good
    from baton.cli import run

    given = input if isinstance(input, bytes) else input.encode()
    streams = {
        name: io.TextIOWrapper(io.BytesIO(content), encoding=encoding, write_through=True)
        for name, content in {"stdin": given, "stdout": b"", "stderr": b""}.items()
    }
    streams["stdin"].isatty = lambda: terminal
    streams["stdout"].buffer.isatty = lambda: screen
    handlers = {it: signal.getsignal(it) for it in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM)}
    with (
        mock.patch.dict(os.environ, env or {}),
        mock.patch.multiple(sys, **streams),
        chdir(cwd),
    ):
        try:
            run(list(map(str, arguments)))
        except SystemExit as ended:  # how the command always ends
            code = ended.code
        finally:
            for each in handlers.items():
                signal.signal(*each)
    printed = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(arguments, code, *printed)


def printed_so_far():
    """By a command that another thread has invoked, and that is still running."""
    return sys.stdout.buffer.getvalue().decode()


@contextmanager
def served(*arguments, **options):
    """Yields the URL of a `baton serve`, which is then stopped as a service manager would."""
    command = [*BATON, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield next(m[1] for line in process.stdout if (m := re.search(r"on (http\S+)", line)))
        finally:
            process.terminate()
            try:
                process.communicate(timeout=60)
            finally:
                process.kill()
    assert process.returncode == 0
