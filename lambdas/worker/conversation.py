"""One run of the CLI, watched for a cancel, a deadline, a silent model and a lost lease."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from anyio.to_thread import run_sync
from claude_agent_sdk import (
    AssistantMessage,
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    Message,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from lambdas.worker.narration import Narrator
from lambdas.worker.outcome import Outcome, Stop
from store_adapter import StoreUnavailableError

POLL_SECONDS = 0.25
# An interrupted CLI reports its cost and closes its tool calls. One that takes longer is killed.
INTERRUPT_SECONDS = 1.5


class Conversation:
    def __init__(
        self,
        narrator: Narrator,
        *,
        stop_at: float,
        model_timeout: float,
        cancelled: Callable[[], bool],
        kill: Callable[[], None],
    ) -> None:
        """`cancelled` blocks, and raises once the lease is lost."""
        self._narrator = narrator
        self._stop_at = stop_at
        self._model_timeout = model_timeout
        self._cancelled = cancelled
        self._kill = kill
        self._stop: Stop | None = None
        self._error: Exception | None = None
        self._result: ResultMessage | None = None
        self._progressed = False
        self._busy: set[str] = set()
        self._heard_at = time.time()

    def abort(self, error: Exception) -> None:
        """Kill the CLI at once, so that it does nothing more; `run` then raises `error`."""
        self._error = self._error or error
        self._kill()

    async def run(self, options: ClaudeAgentOptions, opening: dict[str, Any] | None) -> Outcome:
        """With no `opening` message, the CLI goes on from its deferred call."""
        if opening is None:
            self._busy.add("resumed call")
        async with ClaudeSDKClient(options) as client, anyio.create_task_group() as watchers:
            self._heard_at = time.time()
            watchers.start_soon(self._guarded, self._narrator.run)
            watchers.start_soon(self._guarded, self._watch_records)
            watchers.start_soon(self._guarded, lambda: self._watch_clock(client))
            await self._guarded(lambda: self._listen(client, opening))
            watchers.cancel_scope.cancel()
        if self._error:
            raise self._error
        if self._result is None and self._stop is None:
            raise ClaudeSDKError("The CLI exited without a result.")
        return Outcome(self._result, self._stop, progressed=self._progressed)

    async def _listen(self, client: ClaudeSDKClient, opening: dict[str, Any] | None) -> None:
        try:
            if opening:
                await client.query(_only(opening))
            async for message in client.receive_response():
                self._note(message)
                self._narrator.hear(message)
        except ClaudeSDKError:
            if self._stop is None:
                raise

    def _note(self, message: Message) -> None:
        """Keep track of whether the model owes us an answer, and since when."""
        match message:
            case ResultMessage():
                self._result = message
            case StreamEvent(event={"type": "message_start"}):
                self._busy.add("streaming")
            case StreamEvent(event={"type": "message_stop"}):
                self._busy.discard("streaming")
            case SystemMessage(subtype="status", data={"status": "compacting"}):
                self._busy.add("compacting")
            case SystemMessage(subtype="compact_boundary"):
                self._busy.discard("compacting")
            case AssistantMessage() | UserMessage() if self._stop is None:
                self._progressed = True
                self._busy.discard("resumed call")
                self._busy |= {b.id for b in message.content if isinstance(b, ToolUseBlock)}
                self._busy -= {
                    b.tool_use_id for b in message.content if isinstance(b, ToolResultBlock)
                }
            case _:
                return
        self._heard_at = time.time()

    async def _watch_records(self) -> None:
        while self._stop is None:
            await anyio.sleep(POLL_SECONDS)
            with suppress(StoreUnavailableError):
                if await run_sync(self._cancelled, abandon_on_cancel=True):
                    self._stop = self._stop or Stop.CANCELLED

    async def _watch_clock(self, client: ClaudeSDKClient) -> None:
        while self._stop is None:
            await anyio.sleep(0.05)
            if time.time() > self._stop_at:
                self._stop = self._stop or Stop.OUT_OF_TIME
            elif not self._busy and time.time() > self._heard_at + self._model_timeout:
                self._stop = self._stop or Stop.MODEL_SILENT
        with anyio.move_on_after(INTERRUPT_SECONDS):
            with suppress(Exception):  # the SDK raises bare exceptions for a CLI that is gone
                await client.interrupt()
            await anyio.sleep_forever()
        self._kill()

    async def _guarded(self, task: Callable[[], Awaitable[None]]) -> None:
        try:
            await task()
        except Exception as error:
            self.abort(error)


async def _only(message: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
    yield message
