"""The hooks around each tool call, which keep the store level with what tools have done."""

from collections.abc import Awaitable, Callable
from typing import Any

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import HookMatcher
from claude_agent_sdk.types import HookEvent

from lambdas.turns.book import TurnBook
from lambdas.turns.entries import Entry, blocks
from lambdas.turns.models import Turn
from lambdas.worker.gate import Call, Verdict, judge
from lambdas.worker.workspace import Workspace
from store_adapter import Session

Json = dict[str, Any]

_READ_ONLY = {"Read", "Glob", "Grep"}
# The CLI mirrors its transcript every 100 ms, but a call only once the model has finished the
# message that makes it, and a result only after those of the calls before it.
_CALL_WAIT_SECONDS = 120
_RESULT_WAIT_SECONDS = 2


class ToolHooks:
    def __init__(
        self,
        session: Session,
        book: TurnBook,
        turn: Turn,
        workspace: Workspace,
        *,
        needs_approval: frozenset[str],
        resumed_call: str | None,
        hand_over: Callable[[], bool],
        abort: Callable[[Exception], None],
    ) -> None:
        self._session = session
        self._book = book
        self._turn = turn
        self._workspace = workspace
        self._needs_approval = needs_approval
        self._resumed_call = resumed_call
        self._hand_over = hand_over
        self._abort = abort
        self._mirrored_calls = {resumed_call}
        self._unmirrored_results: set[str] = set()
        self._mirrored = anyio.Event()
        self.calls_started = 0
        session.store.on_append = self._note_mirrored

    def matchers(self, timeout: float) -> dict[HookEvent, list[HookMatcher]]:
        before = HookMatcher(hooks=[self._fatal(self._before)], timeout=timeout, on_failure="block")
        after = HookMatcher(hooks=[self._fatal(self._after)], timeout=timeout)
        return {"PreToolUse": [before], "PostToolUse": [after], "PostToolUseFailure": [after]}

    async def _before(self, event: Json) -> Json:
        call = Call(
            event["tool_use_id"], event["tool_name"], event["tool_input"], "agent_id" in event
        )
        # Every invocation runs one call at least, so a turn always moves on.
        hand_over = self.calls_started > 0 and self._hand_over()
        gated = call.name in self._needs_approval
        verdict = judge(call, self._turn, gated=gated, hand_over=hand_over)
        if verdict.may_run:
            self.calls_started += 1
            if not call.in_subagent and call.name not in _READ_ONLY:
                await self._store_transcript_up_to(call)
            if call.id == self._resumed_call:
                self._turn = await run_sync(self._book.change, self._turn.turn_id, self._release)
        return _reply(verdict)

    async def _after(self, event: Json) -> Json:
        """Runs before the result is mirrored, so the transcript is never ahead of the files."""
        if event["tool_name"] != "Read":
            await run_sync(self._workspace.checkpoint)
        if "agent_id" not in event:
            self._unmirrored_results.add(event["tool_use_id"])
        return {}

    def _release(self, turn: Turn) -> Turn:
        return turn.but(released_calls=[*turn.released_calls, self._resumed_call])

    async def _store_transcript_up_to(self, call: Call) -> None:
        """The mirror lags: without this wait, a crash could forget a call and so repeat it."""
        with anyio.move_on_after(_CALL_WAIT_SECONDS):
            while call.id not in self._mirrored_calls:
                await self._mirrored.wait()
        with anyio.move_on_after(_RESULT_WAIT_SECONDS):
            while self._unmirrored_results:
                await self._mirrored.wait()
        await self._session.flush()

    def _note_mirrored(self, _subpath: str | None, entries: list[Entry]) -> None:
        for block in (block for entry in entries for block in blocks(entry)):
            if block.get("type") == "tool_use":
                self._mirrored_calls.add(block["id"])
            self._unmirrored_results.discard(block.get("tool_use_id", ""))
        self._mirrored.set()
        self._mirrored = anyio.Event()

    def _fatal(self, hook: Callable[[Json], Awaitable[Json]]) -> Any:
        """The CLI would carry on after a hook's error, ahead of what is stored."""

        async def guarded(event: Json, _tool_use_id: object, _context: object) -> Json:
            try:
                return await hook(event)
            except Exception as error:
                self._abort(error)
                raise

        return guarded


def _reply(verdict: Verdict) -> Json:
    if verdict.decision is None:
        return {}
    output: Json = {"hookEventName": "PreToolUse", "permissionDecision": verdict.decision}
    if verdict.reason:
        output["permissionDecisionReason"] = verdict.reason
    if verdict.input:
        output["updatedInput"] = verdict.input
    return {"hookSpecificOutput": output}
