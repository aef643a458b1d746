"""Ending every process that a turn started, however it detached itself."""

import ctypes
import sys
import time
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Ask Linux to keep a process whose parent exits among our descendants. It may decline."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end(variable: str, value: str, *, descendants: bool = False) -> None:
    """Kill the processes that inherited `variable=value`, and perhaps all our descendants too."""
    for _ in range(20):  # a process can fork between being found and being killed
        own = psutil.Process().children(recursive=True) if descendants else []
        marked = [each for each in psutil.process_iter() if _inherited(each, variable) == value]
        alive = [each for each in {*own, *marked} if _kill(each)]
        if not alive:
            return
        time.sleep(0.01)


def reap() -> None:
    """Collect adopted processes that have died. Call it only when nothing else awaits a child."""
    psutil.wait_procs(psutil.Process().children(), timeout=1)


def _inherited(process: psutil.Process, variable: str) -> str | None:
    with suppress(psutil.Error, OSError):
        return process.environ().get(variable)
    return None


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False
