"""The command imports only what it is about to use."""

import subprocess
import sys

from tests.kit.command import invoke

PROBE = """
import contextlib, io, sys
from baton.cli import run
for line in sys.argv[1:]:
    with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
        run(line.split())
    print(*sorted({"boto3", "httpx", "pydantic"} & sys.modules.keys()))
"""


def test_help_loads_no_client_and_a_command_that_only_calls_the_api_no_boto3():
    daily = [f"{it} --help" for it in ("run", "chat", "sessions", "files", "connections", "usage")]
    line = [sys.executable, "-c", PROBE, "--help", "--version", *daily]
    loaded = subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()
    assert loaded == ["", "", *["httpx pydantic"] * len(daily)]


def test_help_says_of_each_command_what_it_would_with_all_of_them_loaded():
    assert invoke("--help").stdout == invoke("--help", "sessions").stdout
    assert "Did you mean 'sessions'" in invoke("sesions").stderr
