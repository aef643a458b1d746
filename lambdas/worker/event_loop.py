"""An event loop for one invocation, which no tool can keep from ending.

`asyncio.run` waits for every task and thread, so a tool asleep in one would hold up the next turn.
"""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

_GRACE_SECONDS = 1

# The last one, if it still has tasks that last.
_open: list[asyncio.AbstractEventLoop] = []


def run(work: Coroutine[Any, Any, None], lasting: Callable[[], set[asyncio.Task[Any]]]) -> None:
    """The `lasting` tasks go on in the next invocation, unless some other task would as well."""
    loop = _open.pop() if _open else asyncio.new_event_loop()
    try:
        loop.run_until_complete(work)
    finally:
        _cancel(loop, asyncio.all_tasks(loop) - lasting())
        if (left := asyncio.all_tasks(loop)) and left == lasting():
            _open.append(loop)
        else:
            _cancel(loop, left & lasting())
            loop.run_until_complete(loop.shutdown_asyncgens())
            loop.close()


def _cancel(loop: asyncio.AbstractEventLoop, tasks: set[asyncio.Task[Any]]) -> None:
    if tasks:
        for task in tasks:
            task.cancel()
        loop.run_until_complete(asyncio.wait(tasks, timeout=_GRACE_SECONDS))
