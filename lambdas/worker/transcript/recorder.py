"""Keeps a turn's transcript, events, cost and warnings consistent with each other."""

from collections.abc import Callable, Iterator
from typing import TypeVar, cast

from claude_agent_sdk import AssistantMessage, Message, ResultMessage, StreamEvent, UserMessage

from lambdas.runtime.settings import ModelProvider
from lambdas.runtime.telemetry import logger
from lambdas.turns.models import Event, Failure, Pending, Turn
from lambdas.turns.queue import NewEvent
from lambdas.turns.redactor import Redactor, unsigned
from lambdas.turns.transcript import marks, steering
from lambdas.turns.transcript.entries import Entry, blocks
from lambdas.turns.transcript.lineage import attachment
from lambdas.worker.interfaces import EventLog
from lambdas.worker.limits.cost import CostMeter
from lambdas.worker.outcome import Answered, Cancelled, Final, Outcome, Stop
from lambdas.worker.transcript import jobs, recovery, results
from lambdas.worker.transcript.calls import Calls, NewCall
from lambdas.worker.transcript.events import EventBuilder, EventWriter
from lambdas.worker.transcript.results import CallResult
from lambdas.worker.transcript.store import Transcript

T = TypeVar("T")

_SCHEMA_NOT_ENFORCED = (
    "The model could not make its output match a schema. Its answer may be cut short, and a tool"
    " call may have been left out."
)


class TurnRecorder:
    """
    Attributes:
        stopped: Why the worker has stopped the CLI, if it has.
        redactor: Knows the credentials that the agent has read, if it has read any.
    """

    def __init__(
        self,
        turn: Turn,
        version: str | None,
        transcript: Transcript,
        log: EventLog,
        logged: list[Event],
        *,
        new_call: NewCall,
        stopped: Callable[[], Stop | None],
        redactor: Callable[[], Redactor | None],
    ) -> None:
        self._turn_id, self._version = turn.turn_id, version
        self._stopped, self._redactor = stopped, redactor
        self._api_errors: list[str] = []
        self._held_text = ""
        self._past_changed = False
        self.transcript = transcript
        self.meter = CostMeter(turn, transcript.everything, ModelProvider.read().model_provider)
        self.calls = Calls(turn, transcript.own, transcript.subagents, new_call)
        self.event_builder = EventBuilder(lambda: self.meter.total.usd, logged, self._report)
        self.event_writer = EventWriter(log.publish)
        self.warnings: list[Failure] = []
        transcript.amend = self._amended
        transcript.mark = self._marked
        transcript.on_append = self.meter.add
        transcript.on_reply = self.meter.expect

    async def recover(self) -> None:
        """Close each call that the last invocation, or an earlier turn, left open."""
        transcript = self.transcript
        if transcript.own:
            cut_off = {it: self.calls.result_for(it) for it in self.calls.cut_off}
            await self.close_calls(cut_off | self.calls.job_results())
            return
        # An earlier turn may have ended without a worker, or this may be a fork of one that waits.
        left_open = dict.fromkeys(jobs.open_jobs(transcript.main), jobs.ABANDONED)
        if left := recovery.deferral_in(transcript.main):  # the CLI would run its call now
            began = results.shows_a_start(transcript.main, left)
            left_open.setdefault(left, results.CUT_OFF if began else results.LEFT_OVER)
        await transcript.close_calls(left_open)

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

    def announce_resumption(self) -> None:
        if self.transcript.own or self.event_builder.streaming:
            self.event_writer.emit(self.event_builder.resume())

    def record(self, message: Message) -> None:
        self.transcript.note_streamed(message)
        stop = self._stopped()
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

    def redacted(self, value: T) -> T:
        return cast(T, redactor.value(value)) if (redactor := self._redactor()) else value

    def warn(self, code: str, message: str) -> None:
        message = self.redacted(message)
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
        await self.transcript.make_whole()
        own = self.transcript.own
        deferral = recovery.deferral_in(own)
        kept = () if isinstance(outcome, Final) else (*self.calls.jobs, deferral)
        ended = (it for it in recovery.unanswered(own) if it not in kept)
        await self.close_calls({call_id: self.calls.result_for(call_id) for call_id in ended})
        if isinstance(outcome, Answered) and (said := recovery.answer_in(own, structured=False)):
            self.event_writer.emit(self.event_builder.conclude(said.text))
        if isinstance(outcome, Cancelled) and own and own[-1].get("type") != marks.STOPPED:
            await self.transcript.add({"type": marks.STOPPED, marks.TURN: self._turn_id})

    def _report(self, call_id: str) -> marks.CallReport:
        return self.calls.report(call_id, stopped=self._stopped() is not None)

    def _amended(self, entry: Entry) -> Entry:
        redacted = self.redacted(entry)
        # The model's later thoughts are signed for what it saw, and that is not what is stored.
        self._past_changed |= redacted is not entry and redacted != entry
        stored = unsigned(redacted) if self._past_changed else redacted
        return self.calls.amended(stored, self._stopped())

    def _redacted_events(self, events: list[NewEvent]) -> Iterator[NewEvent]:
        """Streamed text that may be the start of a token waits for the next piece."""
        if (redactor := self._redactor()) is None:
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

    def _marked(self, entry: Entry) -> Entry:
        turn_id, version = self._turn_id, self._version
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
