"""The `baton` command, run as a user runs it."""

import io
import os
import re
import subprocess
import sys
from contextlib import chdir, contextmanager
from unittest import mock

BATON = [sys.executable, "-m", "baton"]


def baton(*arguments, env=None, **options):
    return subprocess.run(
        [*BATON, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        **{"input": "", **options},
    )


def invoke(*arguments, env=None, cwd=".", input=""):
    """As `baton`, but in this process, which saves a second. Not for commands that take signals."""
    from baton.cli import run

    streams = {
        name: io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", write_through=True)
        for name, content in {"stdin": input.encode(), "stdout": b"", "stderr": b""}.items()
    }
    with (
        mock.patch.dict(os.environ, env or {}),
        mock.patch.multiple(sys, **streams),
        chdir(cwd),
    ):
        try:
            run(list(map(str, arguments)))
        except SystemExit as ended:  # how the command always ends
            code = ended.code
    printed = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(arguments, code, *printed)


@contextmanager
def served(*arguments, **options):
    """Yields the URL of a `baton serve`, which is then stopped as a service manager would."""
    command = [*BATON, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield next(m[1] for line in process.stdout if (m := re.search(r"on (http\S+)", line)))
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0
