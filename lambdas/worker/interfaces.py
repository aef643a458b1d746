"""All that the part which runs the CLI needs from the store's side.

`lambdas.worker.stored` implements it on AWS. Each part of the worker is given only one of the small
interfaces that make up `TurnStore`.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, Protocol

from lambdas.authoring import OAuth
from lambdas.files.models import Listing
from lambdas.sandbox.messages import Command
from lambdas.tenants.prices import Cost
from lambdas.turns.changed_files import ChangedFile
from lambdas.turns.models import ClientTool, Event, Failure, Ledger, Profile, Prompt, Turn
from lambdas.turns.queue import NewEvent
from lambdas.turns.reader import Look
from lambdas.turns.repository import Rule
from lambdas.turns.transcript.entries import Entry

MemoryScope = Literal["user", "tenant"] | None
Scrub = Callable[[bytes], bytes]
"""Takes the credentials out of a file's content."""


class Assignment(NamedTuple):
    """The turn to work on, as it was when the lease was taken."""

    tenant: str
    session_id: str
    turn: Turn
    ledger: Ledger
    profile: Profile
    client_tools: list[ClientTool]
    deadline: float
    replaying: bool = False


class History(Protocol):
    @property
    def history(self) -> list[Entry]:
        """The main transcript when the lease was taken."""

    async def subpaths(self) -> list[str]: ...

    async def load(self, subpath: str) -> list[Entry]: ...


class Conversation(History, Protocol):
    async def append(
        self, entries: list[Entry], subpath: str | None = None, *, can_wait: bool = False
    ) -> None:
        """Returns at once. The entries are stored in the background, in order.

        Those that `can_wait` may share a request with the next ones.
        """

    async def flush(self) -> None:
        """Wait until all that was appended is stored."""


class EventLog(Protocol):
    async def published(self) -> list[Event]:
        """The turn's events so far."""

    async def publish(self, events: Sequence[NewEvent]) -> None: ...


class TurnRecord(Protocol):
    async def look(self, *, exact: bool = False) -> Look:
        """Raises once the lease is lost. An `exact` look misses nothing that was acknowledged."""

    async def change(self, rule: Rule) -> Turn:
        """Commit one of `lambdas.turns.changes`, such as `release` or `finish`."""


class Save(NamedTuple):
    changed: Sequence[ChangedFile] = ()
    """In the workspace."""
    conflicts: Sequence[str] = ()


class Files(Protocol):
    async def restore_files(self, ignore: Sequence[str], memory: MemoryScope, scrub: Scrub) -> None:
        """Put the workspace, spilled output and the memory on the disk."""

    async def save_files(self) -> Save:
        """Store what has changed. Raises `TurnError`."""

    async def save_output(self) -> None:
        """Store only spilled output, which is all that a command leaves on the worker's disk."""

    @property
    def listings(self) -> list[Listing]:
        """The session's files as they were last restored or saved, and the memory as restored."""

    @property
    def memory_warnings(self) -> list[Failure]: ...


@dataclass
class Errand:
    """One request to the sandbox. With no `command`, it only makes the disk ready."""

    command: Command | None
    """Its `seconds` count from `began`, so that a delay uses them up."""
    setup: Command | None = None
    stdin: bytes = b""
    began: float = math.inf
    give_up_at: float = math.inf

    def stop(self, patience: float) -> None:
        """End it, and wait so many seconds at most for what it has changed. From any thread."""
        self.give_up_at = min(self.give_up_at, time.monotonic() + patience)

    @property
    def is_stopped(self) -> bool:
        return self.give_up_at < math.inf


class Ran(NamedTuple):
    returncode: int | None = None
    """None if it was stopped, or ran out of time."""
    stdout: bytes = b""
    stderr: bytes = b""
    collected: bytes = b""
    save: Save = Save()
    new_disk: bool = False
    setup_failure: bytes | None = None
    """The end of what `setup` printed, if it failed."""
    refusal: str = ""
    """Why none of the files that it changed were saved, if they were not."""


class OutcomeUnknownError(Exception):
    """The sandbox gave no answer, so the command may have run. It is never sent again."""


class SandboxClient(Protocol):
    def run(self, errand: Errand) -> Ran:
        """Send the saved files, run the errand, and save what it changed. It blocks.

        Raises `OutcomeUnknownError`, or `OutageError` if nothing could be started.
        """


class Commands(Protocol):
    def sandbox(self, *, internet: bool, ignore: Sequence[str]) -> SandboxClient | None:
        """None if the stack has none of that kind. Call it once the files are restored."""

    async def stop_earlier_commands(self) -> None:
        """A command goes on running when the worker that sent it dies."""


class Vault(Protocol):
    """These block, since the agent's own code calls them."""

    def secret(self, name: str) -> str | None: ...

    def token(self, name: str, oauth: OAuth, secret: Callable[[str], str]) -> str:
        """The user's newest access token. The first that it gives lasts for the invocation."""


class IdleSession(History, Files, Protocol):
    """A session that has no turn to run, read without its lease."""

    tenant: str
    session_id: str
    ledger: Ledger
    profile: Profile
    client_tools: list[ClientTool]


class TurnStore(Conversation, EventLog, TurnRecord, Files, Commands, Vault, Protocol):
    async def start(self, version: str | None) -> Turn:
        """Mark the turn as running, with what a rewind will need. A waiting one stays so."""

    async def prompt(self) -> Prompt: ...

    async def check_budget(self, unrecorded_usd: float) -> Failure | None:
        """Why the tenant may spend no more, if that is so."""

    def follow_up(self, key: str, prompt: str, at: datetime) -> str:
        """Arrange one, and give its schedule's id. It blocks."""

    async def abandon(self, spent: Cost) -> None:
        """Count what the turn has spent, though the session is no longer ours to write."""
