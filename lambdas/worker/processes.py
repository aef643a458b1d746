"""Ends or freezes the CLI, and the team's servers that it started."""

import os
import time
from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from pathlib import Path

import psutil
from psutil import Process

Marks = Mapping[str, str]
"""A process is marked if it has inherited any of these variables."""


def end(marks: Marks, *, descendants: bool = False, spare: Set[Process] = frozenset()) -> None:
    """Kill the marked processes, and perhaps all our descendants too."""
    for _ in range(20):  # a process can fork between being found and being killed
        if not kill(_found(marks, Process() if descendants else None) - spare):
            return
        time.sleep(0.01)


def kill(processes: Iterable[Process]) -> bool:
    """False if none was alive."""
    alive = list(filter(_is_alive, processes))
    for each in alive:
        with suppress(psutil.Error):
            each.kill()
    return bool(alive)


def freeze(pid: int, marks: Marks) -> set[Process]:
    """Stop a process, its descendants and the marked ones, as Lambda does between invocations."""
    frozen: set[Process] = set()
    with suppress(psutil.Error):
        new = {first := Process(pid), *first.children(recursive=True)}
        while new:
            for each in new:
                with suppress(psutil.Error):
                    each.suspend()
            frozen |= new
            new = _found(marks, first) - frozen
    return set(filter(_is_alive, frozen))


def thaw(processes: Iterable[Process]) -> None:
    for each in processes:
        with suppress(psutil.Error):
            each.resume()


def open_files() -> set[str]:
    """Of our descendants. Only Linux shows one that has been removed, as "<path> (deleted)"."""
    found: set[str] = set()
    for each in Process().children(recursive=True):
        with suppress(psutil.Error):
            found.update(it.path for it in each.open_files())
        with suppress(OSError):
            for link in list(Path(f"/proc/{each.pid}/fd").iterdir()):
                with suppress(OSError):
                    found.add(str(link.readlink()))
    return found


def all_alive(processes: Set[Process]) -> bool:
    return bool(processes) and all(map(_is_alive, processes))


def reap(spare: Set[Process] = frozenset()) -> None:
    """Collect the children that have died. Call it only when nothing else awaits one of those."""
    psutil.wait_procs({*Process().children()} - spare, timeout=1)


def _found(marks: Marks, ancestor: Process | None) -> set[Process]:
    """An `ancestor`'s marks are on no older process, and reading every environment is slow."""
    since = ancestor.create_time() if ancestor else 0
    marked = (each for each in psutil.process_iter() if _is_marked(each, marks, since))
    below = ancestor.children(recursive=True) if ancestor else []
    return {each for each in (*below, *marked) if each.pid != os.getpid()}


def _is_marked(process: Process, marks: Marks, since: float) -> bool:
    with suppress(psutil.Error, OSError):
        is_newer = process.create_time() >= since
        return is_newer and not process.environ().items().isdisjoint(marks.items())
    return False


def _is_alive(process: Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
