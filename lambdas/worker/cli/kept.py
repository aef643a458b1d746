"""The one CLI that a worker keeps, frozen, for its session's next turn.

It is only a cache. It is used if all that it depends on is as it was left, and else it is ended.
"""

import asyncio
import dataclasses
import hashlib
import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple

from claude_agent_sdk import ClaudeAgentOptions
from mcp.server import Server

from lambdas.files.models import Listing
from lambdas.runtime.telemetry import logger
from lambdas.turns.transcript.entries import Entry
from lambdas.turns.transcript.lineage import is_chained
from lambdas.worker import processes, sdk_internals
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.cli.process import CliProcess
from lambdas.worker.files.scratch import Scratch

# A NAT drops an idle connection after 350 seconds, and tells neither end.
IDLE_SECONDS = 240
# What a remote server offers can change, and a frozen CLI may not hear of it.
LIFE_SECONDS = 3600

# A hook on any other event marks a CLI's start or end, or can change its rules.
_HOOKS_OF_A_TURN = {
    *("PreToolUse", "PostToolUse", "PostToolUseFailure", "UserPromptSubmit", "Stop"),
    *("SubagentStart", "SubagentStop", "PreCompact", "Notification"),
}
_FROM_THE_TRANSCRIPT = {"resume", "session_id", "permission_mode"}
_LABELS = ("customTitle", "tag")


class Kept(NamedTuple):
    process: CliProcess
    options: str
    transcript: object
    files: list[Listing]
    since: float
    tasks: set[asyncio.Task[Any]]


# One at most. Like the disk, this outlives an invocation.
_kept: list[Kept] = []


def suits(agent: HostedAgent, scratch: Scratch) -> bool:
    """Whether a CLI that goes on gives this agent what a new one would."""
    options = agent.agent.options
    hooks = agent.has_command_hooks or not _HOOKS_OF_A_TURN.issuperset(options.hooks or ())
    # Either can change the CLI for as long as it lives.
    sticky = options.can_use_tool or options.fallback_model
    # A server may hold files open, and these are made anew in each invocation.
    replaced = agent.agent.workspace.prepare or str(scratch.memory) in str(options.mcp_servers)
    return not (hooks or sticky or (agent.remote and replaced))


def digest(options: ClaudeAgentOptions, plugins: list[Path], *more: object) -> str:
    """Functions and in-process servers count only by their place. They are looked up when used."""

    def described(value: Any) -> object:
        if dataclasses.is_dataclass(value):
            return vars(value)
        return "code" if callable(value) or isinstance(value, Server) else repr(value)

    given = {name: it for name, it in vars(options).items() if name not in _FROM_THE_TRANSCRIPT}
    walked = (each for plugin in plugins for each in os.walk(plugin, followlinks=True))
    files = filter(Path.exists, (Path(folder, it) for folder, _, names in walked for it in names))
    changes = sorted((str(it), it.stat().st_ctime_ns) for it in files)
    return hashlib.sha256(
        json.dumps([given, changes, more], default=described).encode()
    ).hexdigest()


def keep(process: CliProcess, options: str, history: list[Entry], files: list[Listing]) -> None:
    """`process` is frozen, and `options` is their digest."""
    process.release()
    readers = sdk_internals.readers_of(process.client)
    _kept.append(Kept(process, options, _place(history), files, time.time(), readers))


async def take(options: str | None, history: list[Entry]) -> Kept | None:
    """The kept CLI, if it may do. Its files are for the caller to compare."""
    if not (kept := _kept.pop() if _kept else None):
        return None
    now = time.time()
    is_fresh = now - kept.since < IDLE_SECONDS and now - kept.process.began_at < LIFE_SECONDS
    is_same = (kept.options, kept.transcript) == (options, _place(history))
    if is_fresh and is_same and _is_alive(kept):
        return kept
    logger.info("The kept CLI is ended", fresh=is_fresh, same_options=kept.options == options)
    await _end(kept)
    return None


async def tidy() -> None:
    """At the end of an invocation, which may have killed the CLI without taking it."""
    if _kept and not _is_alive(_kept[0]):
        await _end(_kept.pop())


def tasks() -> set[asyncio.Task[Any]]:
    return {task for kept in _kept for task in kept.tasks if not task.done()}


def _place(history: list[Entry]) -> object:
    """Entries never change within a generation. The CLI also repeats the labels that it knows."""
    labels = {name: entry[name] for entry in history for name in _LABELS if name in entry}
    return [it["uuid"] for it in history if is_chained(it)], labels


def _is_alive(kept: Kept) -> bool:
    return processes.all_alive(kept.process.frozen) and not any(it.done() for it in kept.tasks)


async def _end(kept: Kept) -> None:
    if all(it.get_loop() is asyncio.get_running_loop() for it in kept.tasks):
        await kept.process.end()
    else:  # its loop was closed, because some tool's task would not end
        processes.kill(kept.process.frozen)
