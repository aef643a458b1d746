"""Ending every process that a turn started, however it detached itself."""

import ctypes
import hashlib
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_PID_MAX = 2**22


def adopt_orphans() -> None:
    """Ask Linux to keep a process whose parent exits among our descendants. It may decline."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


@contextmanager
def marking(variable: str, value: str) -> Iterator[None]:
    """Let `end` find what is started meanwhile, even if it drops its environment and its parent.

    Lambda has no `prctl`. But every process inherits its limits, and Linux has ignored the one on
    file locks since 2.4, so that one can carry a number of our own. Our pid is part of it, which
    tells another worker that we are not one of our children.
    """
    with ExitStack() as stack:
        if sys.platform == "linux":
            with suppress(psutil.Error, OSError, ValueError):
                own = psutil.Process()
                soft, hard = own.rlimit(psutil.RLIMIT_LOCKS)
                mark = _number(variable, value) * _PID_MAX + own.pid
                own.rlimit(psutil.RLIMIT_LOCKS, (mark, hard))
                stack.callback(own.rlimit, psutil.RLIMIT_LOCKS, (soft, hard))
        yield


def end(variable: str, value: str, *, descendants: bool = False) -> None:
    """Kill the processes that inherited `variable=value`, and perhaps all our descendants too."""
    for _ in range(20):  # a process can fork between being found and being killed
        own = psutil.Process().children(recursive=True) if descendants else []
        marked = [each for each in psutil.process_iter() if _is_marked(each, variable, value)]
        alive = [each for each in {*own, *marked} if each.pid != os.getpid() and _kill(each)]
        if not alive:
            return
        time.sleep(0.01)


def reap() -> None:
    """Collect adopted processes that have died. Call it only when nothing else awaits a child."""
    psutil.wait_procs(psutil.Process().children(), timeout=1)


@lru_cache(maxsize=1)
def _number(variable: str, value: str) -> int:
    return int.from_bytes(hashlib.sha256(os.fsencode(f"{variable}={value}")).digest()[:5])


def _is_marked(process: psutil.Process, variable: str, value: str) -> bool:
    if sys.platform == "linux":
        with suppress(psutil.Error, OSError):
            number, marker = divmod(process.rlimit(psutil.RLIMIT_LOCKS)[0], _PID_MAX)
            if number == _number(variable, value) and marker != process.pid:
                return True
    with suppress(psutil.Error, OSError):
        return process.environ().get(variable) == value
    return False


def _kill(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        if process.status() != psutil.STATUS_ZOMBIE:
            process.kill()
            return True
    return False
