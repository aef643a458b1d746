"""The SDK's client, stopped at the deadline or when the model is silent or throttled."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from claude_agent_sdk import (
    AssistantMessage,
    ClaudeSDKClient,
    ClaudeSDKError,
    McpServerStatus,
    Message,
    ResultMessage,
    StreamEvent,
    SystemMessage,
    ToolResultBlock,
    ToolUseBlock,
    UserMessage,
)

from lambdas.turns.models import Failure
from lambdas.worker.cli.process import CliProcess
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.outcome import THROTTLES, Stop
from lambdas.worker.stop_signal import StopSignal

# An interrupted CLI reports its cost and closes its tool calls. One that takes longer is killed.
INTERRUPT_SECONDS = 1.5
# The CLI's first retries come quickly. A longer wait is the queue's, where it costs nothing.
_QUICK_RETRIES, _QUICK_RETRY_MS = 2, 2000


class CliClient:
    """
    Attributes:
        progressed: The model replied, or a tool finished.
        retry_after: How long the CLI meant to wait when it was stopped for throttling.
    """

    def __init__(self, stop_signal: StopSignal, stop_at: float, model_timeout: float) -> None:
        self._stop_signal = stop_signal
        self._stop_at = stop_at
        self._model_timeout = model_timeout
        self._process: CliProcess
        self._busy = {"starting"}
        self._last_message_at = time.monotonic()
        self.progressed = False
        self.retry_after = 0.0

    async def run(
        self,
        process: CliProcess,
        scratch: Scratch,
        opening: Awaitable[dict[str, Any] | None],
        on_message: Callable[[Message], Awaitable[None]],
        on_connected: Callable[[], Awaitable[None]],
    ) -> ResultMessage | None:
        """The CLI starts while `opening` is prepared. With none, it goes on from its deferred call.

        The result is None only if a stop was requested.
        """
        self._process = process
        watchers = [
            self._stop_signal.in_background(each)
            for each in (self._watch_clock(), self._interrupt_on_request())
        ]
        try:
            await process.start(scratch)
            await on_connected()
            message = await opening
            if self._stop_signal.stop:
                return None
            self._busy.discard("starting")
            self._last_message_at = time.monotonic()
            if message:
                await self._client.query(_only(message))
            async for each in self._client.receive_response():
                each = process.own_share(each) if isinstance(each, ResultMessage) else each
                self._note(each)
                await on_message(each)
                if isinstance(each, ResultMessage):
                    return each
            raise ClaudeSDKError("The CLI exited without a result.")
        except Exception:  # the SDK raises bare exceptions too, for a CLI that is gone
            if not self._stop_signal.stop:
                raise
            return None
        finally:
            for watcher in watchers:
                watcher.cancel()

    @property
    def _client(self) -> ClaudeSDKClient:
        return self._process.client

    def note_resumed_call(self, call_id: str) -> None:
        self._busy.add(call_id)

    async def servers(self) -> list[McpServerStatus]:
        return await self._process.servers()

    async def reconnect(self, server: str) -> None:
        await self._client.reconnect_mcp_server(server)

    async def spent_usd(self) -> float:
        return await self._process.spent_usd()

    def _note(self, message: Message) -> None:
        """Keep track of whether we are waiting for the model, and since when."""
        match message:
            case StreamEvent(event={"type": "message_start"}, parent_tool_use_id=None):
                self._busy = {"streaming"}
            case StreamEvent(event={"type": "message_stop"}):
                self._busy.discard("streaming")
            case StreamEvent():
                pass
            case SystemMessage(subtype="status", data={"status": "compacting"}):
                self._busy.add("compacting")
            case SystemMessage(subtype="compact_boundary"):
                self._busy.discard("compacting")
            case SystemMessage(subtype="api_retry", data=retry) if not self._busy:
                self._retrying(retry)
            case AssistantMessage(error=None) | UserMessage() if not self._stop_signal.stop:
                self.progressed = True
                self._busy |= {b.id for b in message.content if isinstance(b, ToolUseBlock)}
                self._busy -= {
                    b.tool_use_id for b in message.content if isinstance(b, ToolResultBlock)
                }
            case _:
                return
        self._last_message_at = time.monotonic()

    def _retrying(self, retry: dict[str, Any]) -> None:
        throttled = retry["error_status"] in THROTTLES or retry["error"] == "rate_limit"
        quick = retry["attempt"] <= _QUICK_RETRIES and retry["retry_delay_ms"] <= _QUICK_RETRY_MS
        if throttled and not quick:
            self.retry_after = retry["retry_delay_ms"] / 1000
            self._stop_signal.request(Stop.THROTTLED)

    async def _watch_clock(self) -> None:
        while time.time() < self._stop_at:
            waiting = "streaming" in self._busy or not self._busy
            silent = time.monotonic() > self._last_message_at + self._model_timeout
            if waiting and silent and not self._stop_signal.stop:
                message = f"The model was silent for {self._model_timeout:g} seconds."
                self._stop_signal.fail(Failure(code="model_timeout", message=message))
            await asyncio.sleep(0.05)
        self._stop_signal.request(Stop.OUT_OF_TIME)

    async def _interrupt_on_request(self) -> None:
        await self._stop_signal.requested.wait()
        with anyio.move_on_after(INTERRUPT_SECONDS):
            with suppress(Exception):
                await self._client.interrupt()
            await anyio.sleep_forever()
        self._stop_signal.kill()


async def _only(message: dict[str, Any]) -> AsyncIterator[dict[str, Any]]:
    yield message
