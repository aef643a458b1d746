"""Keeps a turn's transcript, events, cost and warnings consistent with each other."""

import asyncio
from collections.abc import Iterator
from typing import Self

from anyio.to_thread import run_sync
from claude_agent_sdk import AssistantMessage, Message, ResultMessage, StreamEvent, UserMessage

from lambdas.runtime.telemetry import logger
from lambdas.turns.models import Event, Failure, Pending
from lambdas.turns.queue import NewEvent
from lambdas.turns.redactor import unsigned
from lambdas.turns.transcript import marks, steering
from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.lineage import attachment
from lambdas.worker.limits.cost import CostMeter
from lambdas.worker.outcome import Outcome, Stop, TurnError
from lambdas.worker.state import InvocationState
from lambdas.worker.tools import jobs, results
from lambdas.worker.tools.calls import Calls
from lambdas.worker.tools.results import CallResult
from lambdas.worker.transcript import recovery
from lambdas.worker.transcript.events import EventBuilder, EventWriter
from lambdas.worker.transcript.store import Transcript

_SCHEMA_NOT_ENFORCED = (
    "The model could not make its output match a schema. Its answer may be cut short, and a tool"
    " call may have been left out."
)


class TurnRecorder:
    def __init__(self, state: InvocationState, transcript: Transcript, logged: list[Event]) -> None:
        turn, publish = state.turn, state.repository.publish
        self._state = state
        self._api_errors: list[str] = []
        self._held_text = ""
        self._past_changed = False
        self.transcript = transcript
        self.meter = CostMeter(turn, transcript.everything)
        self.calls = Calls(state, transcript.own, transcript.subagents)
        self.event_builder = EventBuilder(lambda: self.meter.total.usd, logged, self._report)
        self.event_writer = EventWriter(lambda events: run_sync(publish, turn.turn_id, events))
        self.warnings: list[Failure] = []
        transcript.amend = self._amended
        transcript.mark = self._marked
        transcript.is_outdated = self._is_outdated
        transcript.on_append = self.meter.add

    @classmethod
    async def recover(cls, state: InvocationState) -> Self:
        """Read how far the last invocation got, and close each call that it left open."""
        turn, ledger = state.turn, state.ledger
        transcript = Transcript(state.session, ledger.workspace_id, turn.turn_id)
        logged: list[Event] = []
        if turn.invocations or transcript.own:
            await transcript.read_subagents()
            log = await run_sync(lambda: list(state.repository.events(turn.events_after, ledger)))
            logged = [event for event in log if event.turn_id == turn.turn_id]
        self = cls(state, transcript, logged)
        if transcript.own:
            cut_off = {it: self.calls.result_for(it) for it in self.calls.cut_off}
            await self.close_calls(cut_off | self.calls.job_results())
            return self
        # An earlier turn may have ended without a worker, or this may be a fork of one that waits.
        left_open = dict.fromkeys(jobs.open_jobs(transcript.main), jobs.ABANDONED)
        if left := recovery.deferral_in(transcript.main):  # the CLI would run its call now
            began = results.shows_a_start(transcript.main, left.call_id)
            left_open.setdefault(left.call_id, results.CUT_OFF if began else results.LEFT_OVER)
        await transcript.close_calls(left_open)
        return self

    @property
    def heard(self) -> set[str]:
        """The steering turns whose prompts the model has."""
        return {turn_id for entry in self.transcript.own for turn_id in steering.heard(entry)}

    @property
    def next_job(self) -> Pending | None:
        """The first job that has no result. The model is not asked again until none is left."""
        return next((job.pending for job in jobs.open_jobs(self.transcript.own).values()), None)

    @property
    def delivered_keys(self) -> set[str | None]:
        """The jobs whose results the transcript has."""
        found = jobs.jobs_in(self.transcript.own).items()
        return {job.pending.key for call_id, job in found if self.transcript.has_result(call_id)}

    async def write_events(self) -> None:
        await asyncio.shield(self._state.started)
        await self.event_writer.run()

    def announce_resumption(self) -> None:
        if self.transcript.own or self.event_builder.streaming:
            self.event_writer.emit(self.event_builder.resume())

    async def require_budget(self) -> None:
        """Fail the turn if its tenant cannot pay for another reply."""
        unrecorded = self.meter.total.usd - self._state.turn.cost_usd
        if failure := await run_sync(self._state.budget.check, unrecorded):
            raise TurnError(failure.code, failure.message)

    def record(self, message: Message) -> None:
        stop = self._state.stop_signal.stop
        # An interrupted CLI reports rejections that nobody made. A cancel keeps the text so far.
        if stop is None or (stop is Stop.CANCELLED and not isinstance(message, UserMessage)):
            events = self.event_builder.from_message(message, self.calls.jobs)
            self.event_writer.emit(self._redacted_events(events))
        match message:
            case StreamEvent(event={"delta": {"stop_reason": "schema_enforcement_failed"}}) | (
                ResultMessage(stop_reason="schema_enforcement_failed")
            ):
                self.warn("schema_not_enforced", _SCHEMA_NOT_ENFORCED)
            case AssistantMessage(error="invalid_request", content=content):
                self._api_errors += [getattr(block, "text", "") for block in content]
            case AssistantMessage(error=None):
                # The CLI has gone on, so it left out what the model's endpoint would not take.
                while self._api_errors:
                    self.warn("content_dropped", self._api_errors.pop().removeprefix("API Error: "))

    def warn(self, code: str, message: str) -> None:
        message = self._state.credentials.redacted(message)
        if (warning := Failure(code=code, message=message)) not in self.warnings:
            logger.warning("The turn has a warning", code=code)
            self.warnings.append(warning)

    async def close_calls(self, call_results: dict[str, CallResult]) -> None:
        """Answer these calls, and give every call that has an answer its event."""
        await self.transcript.close_calls(call_results)
        self.event_writer.emit(
            self.event_builder.catch_up(self.transcript.own, self.transcript.everything)
        )

    async def conclude(self, outcome: Outcome) -> None:
        """Give a result to every open call, except those that a later invocation takes up."""
        own = self.transcript.own
        deferral = recovery.deferral_in(own)
        kept = () if outcome.final else (*self.calls.jobs, deferral and deferral.call_id)
        ended = (it for it in recovery.unanswered(own) if it not in kept)
        await self.close_calls({call_id: self.calls.result_for(call_id) for call_id in ended})
        if outcome.answer and (said := recovery.answer_in(own, structured=False)):
            self.event_writer.emit(self.event_builder.conclude(said.text))
        if outcome.stop is Stop.CANCELLED and own and own[-1].get("type") != marks.STOPPED:
            await self.transcript.add({"type": marks.STOPPED, marks.TURN: self._state.turn.turn_id})

    def _report(self, call_id: str) -> marks.CallReport:
        return self.calls.report(call_id, stopped=self._state.stop_signal.stop is not None)

    def _amended(self, entry: Entry) -> Entry:
        redacted = self._state.credentials.redacted(entry)
        # The model's later thoughts are signed for what it saw, and that is not what is stored.
        self._past_changed |= redacted is not entry and redacted != entry
        stored = unsigned(redacted) if self._past_changed else redacted
        return self.calls.amended(stored, self._state.stop_signal.stop)

    def _redacted_events(self, events: list[NewEvent]) -> Iterator[NewEvent]:
        """Streamed text that may be the start of a token waits for the next piece."""
        if (redactor := self._state.credentials.redactor) is None:
            yield from events
            return
        for event in events:
            held, self._held_text = self._held_text, ""
            if event.type == "text_delta" and event.data["text"]:
                shown, self._held_text = redactor.streamed(held + event.data["text"])
                yield from [NewEvent("text_delta", {"text": shown})] if shown else []
                continue
            if held and event.type == "message":
                yield NewEvent("text_delta", {"text": held})
            yield event._replace(data=redactor.value(event.data))

    def _is_outdated(self, system_prompt: Entry) -> bool:
        if self._state.replay:
            return system_prompt not in self.transcript.own
        return system_prompt.get(marks.VERSION) != self._state.version

    def _marked(self, entry: Entry) -> Entry:
        turn_id, version = self._state.turn.turn_id, self._state.version
        versioned = {marks.VERSION: version} if version else {}
        if entry.get("uuid") == marks.prompt_uuid(turn_id):
            return {**entry, marks.TURN: turn_id, **versioned}
        if attachment(entry, "prompt_snapshot"):
            return {**entry, **versioned}
        match blocks(entry):
            case [{"type": "tool_result", "tool_use_id": call_id}, *_]:
                return {**entry, marks.CALL: self._report(call_id)}
            case [{"type": "thinking"}, *_] if self.event_builder.thoughts_are == "reasoning":
                return {**entry, marks.THINKING: "reasoning"}
        return entry
