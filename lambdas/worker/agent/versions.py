"""Which version of its agent a session runs.

The version is marked in the transcript, so a fork, a rewind and a backup all keep it.
"""

from contextlib import suppress

from lambdas.authoring import Versions
from lambdas.turns.transcript import marks
from lambdas.turns.transcript.entries import Entry
from lambdas.worker.agent.hosted import definition
from lambdas.worker.outcome import TurnError


def version_for(
    agent: str, begun: str | None, named: str | None, history: list[Entry], seed: str
) -> str | None:
    """A turn keeps the version that it has `begun` with, and a session one that was `named`."""
    if (versions := _versions_of(agent)) is None:
        return None
    for kept in (begun, named):
        if kept in versions.versions:
            return kept
    marked = (entry[marks.VERSION] for entry in reversed(history) if marks.VERSION in entry)
    return versions.choose(seed, next(marked, None))


def first_version(agent: str) -> str | None:
    return versions.first if (versions := _versions_of(agent)) else None


def shown_as(version: str | None) -> str | None:
    """An agent with no `Versions` shows its definition's digest."""
    with suppress(TurnError):
        return version or definition().digest
    return None


def _versions_of(agent: str) -> Versions | None:
    """A definition that does not load fails the turn later, when the agent is made."""
    with suppress(TurnError):
        if isinstance(entry := definition().agents.get(agent), Versions):
            return entry
    return None
