"""What `baton-client` costs an application: its size when installed alone, and its import."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from uv import find_uv_bin

from benchmarks.report import Targets, table
from tests.kit.isolation import ROOT, isolate

RUNS = 11


def install(directory: Path) -> Path:
    """Gives the interpreter of a new environment that has the client, with signing, and no more."""
    pins = ROOT / "requirements/dev.txt"
    for arguments in (
        ["venv", "--python", sys.executable],
        ["pip", "install", "--link-mode=copy", "-c", pins, ROOT / "client"],
    ):
        subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], cwd=directory, check=True)
    return directory / ".venv/bin/python"


def import_seconds(python: Path | str, statement: str, directory: Path) -> float:
    started = time.perf_counter()
    program = f"{statement}; import os; os._exit(0)"
    subprocess.run([python, "-c", program], cwd=directory, check=True)
    return time.perf_counter() - started


def megabytes(directory: Path) -> float:
    return sum(file.stat().st_size for file in directory.rglob("*") if file.is_file()) / 1e6


def main(directory: Path) -> None:
    python = install(directory)
    size = megabytes(directory / ".venv/lib")
    programs: dict[str, Path | str] = {
        "from baton_client import Client, AsyncClient": python,
        "import claude_agent_sdk": sys.executable,
    }
    # The first round compiles bytecode, and is left out.
    _, *rounds = (
        [import_seconds(where, statement, directory) for statement, where in programs.items()]
        for _ in range(RUNS + 1)
    )
    ours, sdk = map(median, zip(*rounds, strict=True))
    rows = zip(programs, (f"{ours:.3f}", f"{sdk:.3f}"), strict=True)
    table(f"A new interpreter, median of {RUNS}", ["", "Seconds"], rows)
    targets = Targets()
    targets.at_most("MB installed", size, 60)
    targets.at_most("Import time, in imports of the SDK", ours / sdk, 0.4)
    targets.finish()


if __name__ == "__main__":
    isolate()
    with tempfile.TemporaryDirectory() as home:
        main(Path(home))
