"""A session's transcript, as the CLI adds to it: each entry is amended, marked and stored."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import anyio
from claude_agent_sdk import (
    Message,
    SessionKey,
    SessionStoreEntry,
)

from lambdas.turns.transcript import imported
from lambdas.turns.transcript.ahead import never_mirrored
from lambdas.turns.transcript.entries import Entry, calls_in, results_in
from lambdas.worker.interfaces import Conversation, History
from lambdas.worker.transcript import recovery, results, write_ahead
from lambdas.worker.transcript.results import CallResult
from store_adapter import SessionStoreError, nests_deeper

# The CLI mirrors a result only after those of the calls before it, which may still be running.
_RESULT_WAIT_SECONDS = 2
_SUBAGENT_WAIT_SECONDS = 0.5
# A call's input must fit inside records and API replies, whose own depth is limited.
MAX_INPUT_DEPTH = 100
_MAX_ENTRY_DEPTH = MAX_INPUT_DEPTH + 10


class Transcript:
    """
    Attributes:
        own: The turn's entries in the main transcript, from its prompt on.
        subagents: The subagents' entries that this invocation has read or written.
        was_amended: Some entry was stored otherwise than the CLI has it.
        may_copy: False if a hook could tell the model something without a `note_annotated`.
        amend: Sees each entry from the CLI before it is stored, and may replace it.
        mark: Adds Baton's own fields to each entry that is stored.
        on_append: Sees the entries as they are stored.
        on_reply: Sees a reply's entries as soon as it has ended, which is before they are mirrored.
    """

    def __init__(
        self, stored: Conversation, session_id: str, workspace_id: str, turn_id: str
    ) -> None:
        self._stored = stored
        self._session_id = session_id
        self._turn_id = turn_id
        self._grown = asyncio.Event()
        self._flushing: asyncio.Task[None] | None = None
        self._calls: set[str] = set()
        self._results: set[str] = set()
        self._unmirrored = write_ahead.Unmirrored()
        self._read: dict[str, list[Entry]] | None = None
        self.main = list(imported.trusted(stored.history, session_id, workspace_id))
        self.own = recovery.since_prompt(self.main, turn_id)
        self.subagents: dict[str, list[Entry]] = {}
        self.was_amended = False
        self.may_copy = True
        self.amend: Callable[[Entry], Entry] = lambda entry: entry
        self.mark: Callable[[Entry], Entry] = lambda entry: entry
        self.on_append: Callable[[list[Entry]], None] = lambda entries: None
        self.on_reply: Callable[[list[Entry]], None] = lambda entries: None
        self._note(self.own)

    @property
    def everything(self) -> list[Entry]:
        """The turn's entries, its subagents' included."""
        return self.own + recovery.delegated(self.own, self.subagents)

    async def input_of(self, call_id: str) -> dict[str, Any]:
        """As the model gave it."""
        await self.replied(call_id)
        call = self._unmirrored.calls.get(call_id) or calls_in(self.everything).get(call_id, {})
        return dict(call.get("input", {}))

    def has_result(self, call_id: str) -> bool:
        return call_id in self._results

    def is_answered(self, call_id: str) -> bool:
        """The CLI has a result, though the transcript may not yet."""
        return call_id in self._results or call_id in self._unmirrored.results

    async def read_subagents(self) -> None:
        self.subagents |= {name: list(it) for name, it in (await self.stored_subagents()).items()}

    async def make_whole(self) -> None:
        """Add what was stored ahead of a CLI that has since died."""
        if lost := never_mirrored(self.main, self._session_id):
            await self._store_as_they_are(lost)

    async def close_calls(self, call_results: dict[str, CallResult]) -> None:
        if call_results:
            entries = results.entries_for(call_results, self.main, self._session_id)
            await self._store(entries)

    async def add(self, entry: Entry) -> None:
        """Store an entry of Baton's own, which the CLI is never given."""
        await self._store([entry])
        await self._stored.flush()

    def note_streamed(self, message: Message) -> None:
        if reply := self._unmirrored.note_streamed(message):
            self.on_reply(reply)
        self._wake()

    def note_annotated(self, call_id: str) -> None:
        """A hook of this call's has told the model something."""
        self._unmirrored.annotated.add(call_id)

    async def replied(self, call_id: str) -> None:
        """Wait until the model has ended the reply that makes this call."""
        while call_id not in self._calls and call_id not in self._unmirrored.calls:
            await self._grown.wait()

    async def mirrored(self, call_id: str) -> None:
        """Wait for a call's entry. The CLI sends it only once the model has ended its reply."""
        while call_id not in self._calls:
            await self._grown.wait()

    async def mirrored_subagent(self, agent_id: object) -> None:
        """Its last reply lags behind the result that reports it, and would be counted late."""
        with anyio.move_on_after(_SUBAGENT_WAIT_SECONDS):
            while not any(
                subpath.endswith(f"agent-{agent_id}")
                and recovery.answer_in(entries, structured=False)
                for subpath, entries in self.subagents.items()
            ):
                await self._grown.wait()

    async def store(self, call_id: str, finished: set[str], cwd: str) -> None:
        """Store a call, and the results of those `finished`. A crash then repeats none."""

        def prepared(entry: Entry) -> Entry:
            ran = results_in([entry]).keys() & finished
            entry |= {"cwd": cwd, **({"permissionDecision": {"decision": "accept"}} if ran else {})}
            return self.mark(self.amend(_shallow(entry)))

        await self._until(lambda: all(map(self.is_answered, finished)))
        # With no prompt in the transcript, the next worker would start the turn again.
        is_known = call_id in self._calls or call_id in self._unmirrored.calls
        can_copy = self.may_copy and self.own and is_known
        if not (can_copy and (copy := self._unmirrored.copy(prepared))):
            await self.mirrored(call_id)
            await self._until(lambda: finished <= self._results)
        elif copy["entries"]:
            await self._store_as_they_are([copy])
        await self._stored.flush()

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        amended = [self.amend(_shallow(cast(Entry, each))) for each in entries]
        self.was_amended |= amended != cast("list[Entry]", entries)
        await self._store(amended, key.get("subpath"))

    async def stored_subagents(self) -> dict[str, list[Entry]]:
        """As they were before this invocation."""
        if self._read is None:
            self._read = await subagents_of(self._stored)
        return self._read

    async def _until(self, has_results: Callable[[], bool]) -> None:
        with anyio.move_on_after(_RESULT_WAIT_SECONDS):
            while not has_results():
                await self._grown.wait()

    async def _store(self, entries: list[Entry], subpath: str | None = None) -> None:
        await self._store_as_they_are([self.mark(entry) for entry in entries], subpath)

    async def _store_as_they_are(self, entries: list[Entry], subpath: str | None = None) -> None:
        await self._stored.append(entries, subpath, can_wait=self._unmirrored.has_copied(entries))
        if subpath:
            self.subagents.setdefault(subpath, []).extend(entries)
            self._unmirrored.annotated -= results_in(entries).keys()  # no copy is a subagent's
        else:
            self._unmirrored.note_mirrored(entries)
            self.main += entries
            self.own += entries if self.own else recovery.since_prompt(entries, self._turn_id)
        self._note(entries)
        self.on_append(entries)
        if results_in(entries):
            self._flushing = asyncio.create_task(self._flush_early())

    async def _flush_early(self) -> None:
        """Until its result is stored, a crash would make a finished call look cut off."""
        with suppress(SessionStoreError):  # the next flush that matters raises it again
            await self._stored.flush()

    def _note(self, entries: list[Entry]) -> None:
        self._calls.update(calls_in(entries))
        self._results.update(results_in(entries))
        self._wake()

    def _wake(self) -> None:
        self._grown.set()
        self._grown = asyncio.Event()


async def subagents_of(stored: History) -> dict[str, list[Entry]]:
    subpaths = await stored.subpaths()
    return dict(zip(subpaths, await asyncio.gather(*map(stored.load, subpaths)), strict=True))


def pruned(value: Any, depth: int = MAX_INPUT_DEPTH) -> Any:
    """A model or a tool can nest JSON deeper than it can be stored or sent."""
    if not isinstance(value, dict | list):
        return value
    if depth == 0:
        return "[nested too deeply]"
    if isinstance(value, list):
        return [pruned(each, depth - 1) for each in value]
    return {name: pruned(each, depth - 1) for name, each in value.items()}


def _shallow(entry: Entry) -> Entry:
    return pruned(entry, _MAX_ENTRY_DEPTH) if nests_deeper(entry, _MAX_ENTRY_DEPTH) else entry
