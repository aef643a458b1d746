"""The `baton` command, run as a user runs it."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

BATON = [sys.executable, "-m", "baton"]


def baton(*arguments, env=None, **options):
    return subprocess.run(
        [*BATON, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        **{"input": "", **options},
    )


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
