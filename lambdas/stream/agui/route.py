"""`POST /v1/agui/{agent}`: one run, as server-sent events."""

from collections.abc import Generator, Iterator
from functools import cached_property
from itertools import takewhile
from typing import Any

from ag_ui import core as ag
from pydantic import BaseModel
from starlette.requests import Request
from starlette.responses import Response

from lambdas.runtime.json_text import to_json
from lambdas.service.access.admission import json_of
from lambdas.service.access.caller import Caller
from lambdas.service.schemas import Name
from lambdas.service.turns import existing
from lambdas.stream.agui import outcomes
from lambdas.stream.agui.content import invalid
from lambdas.stream.agui.exchanges import Exchange
from lambdas.stream.agui.history import history, user_message
from lambdas.stream.agui.run import RunRequest
from lambdas.stream.agui.thread import Thread
from lambdas.stream.agui.translation import Translator, last_answered
from lambdas.stream.following import follow
from lambdas.stream.guard import guarded
from lambdas.stream.sse import event_stream
from lambdas.turns.models import Event
from lambdas.turns.repository import TurnRepository
from lambdas.turns.states import Status
from store_adapter import encode

Events = Iterator[ag.BaseEvent | None]
"""None means that there is no new event yet."""


class _Options(BaseModel):
    """This is in the URL because a backend controls that, but forwards a browser's body."""

    user: Name | None = None


def serve(request: Request) -> Response:
    options = _Options.model_validate(dict(request.query_params))
    body = json_of(request.state.body, request.headers.get("content-type", ""))
    given = ag.RunAgentInput.model_validate(body)
    if not given.thread_id or not given.run_id:
        raise invalid("threadId and runId must not be empty.")
    caller = request.state.caller
    thread = Thread(caller, request.path_params["agent"], options.user, given.thread_id)
    stream = _RunStream(caller, thread, given)
    if given.messages or given.resume:
        run = RunRequest(given)
        events = stream.run(run, thread.resolve(run))
    else:
        events = stream.read()
    return event_stream(
        (frame(event) if event else None for event in events),
        request.state.deadline,
        unfinished=frame(outcomes.UNFINISHED),
        gone=frame(outcomes.GONE),
        headers={"X-Session-Id": thread.session_id},
    )


def frame(event: ag.BaseEvent) -> bytes:
    """Escapes to ASCII, because the protocol's own encoder raises on a lone surrogate."""
    return f"data: {to_json(event.model_dump(by_alias=True))}\n\n".encode()


class _RunStream:
    def __init__(self, caller: Caller, thread: Thread, given: ag.RunAgentInput) -> None:
        self._caller, self._thread, self._given = caller, thread, given

    def run(self, run: RunRequest, exchange: Exchange) -> Events:
        """The events of the run's turn that the front end does not have."""
        thread, turn_id, shown = self._thread, exchange.turn.turn_id, 0
        try:
            yield self._started(turnId=turn_id, rewoundTurnIds=thread.rewound or None)
            if run.answered:
                past = self._repository.events(exchange.turn.events_after)
                shown = last_answered((it for it in past if it.turn_id == turn_id), run.answered)
            translator = Translator([*run.earlier, run.message])
            if thread.is_behind:
                translator = Translator((yield from self._up_to(exchange)))
                # A client leaves the messages that it has in their places, and appends the others.
                yield ag.MessagesSnapshotEvent(messages=[])
                yield from translator.replace()
            yield from translator.continue_from(run, turn_id, shown)
            yield from translator.translate(self._follow(turn_id), shown)
            last = self._finish(exchange, translator.state)
        finally:
            # Lambda freezes the function as the reply ends, so this comes before the last event.
            if run.is_disposable and run.thread_id != thread.session_id:
                thread.dispose()
        yield last

    def read(self) -> Events:
        """The thread's history, and then its unfinished turns until one of them waits."""
        thread, last = self._thread, outcomes.finished(self._given)
        if not thread.exists:
            yield from (self._started(), ag.MessagesSnapshotEvent(messages=[]), last)
            return
        exchanges = [it for it in thread.exchanges.newest_first(100) if not it.turn.rewound][::-1]
        finished = list(takewhile(lambda it: it.turn.status.final, exchanges))
        rest = exchanges[len(finished) :]
        yield self._started(turnId=rest[0].turn.turn_id if rest else None)
        messages = history(thread.session, self._repository, exchanges, len(finished))
        if finished:
            self._record_end(finished[-1])
        if not rest:
            yield from Translator(messages).replace()
        while rest:
            exchange = rest.pop(0)
            translator = Translator([*messages, user_message(self._repository, exchange)])
            yield from translator.replace()
            yield from translator.translate(self._follow(exchange.turn.turn_id))
            messages, last = translator.messages, self._finish(exchange, translator.state)
            if not Status(translator.state["status"]).final:
                # An answer goes to the last user message's turn, so only a job shows the queue.
                if rest and outcomes.is_detached(translator.state):
                    queued = [user_message(self._repository, it) for it in rest]
                    yield ag.MessagesSnapshotEvent(messages=[*messages, *queued])
                break
        yield last

    def _up_to(self, own: Exchange) -> Generator[None, None, list[ag.Message]]:
        """The thread as far as this message, once the turns in front of it have ended or wait."""
        for turn_id in self._repository.ledger().unfinished:
            if turn_id < own.turn.turn_id:
                yield from (None for _ in self._follow(turn_id))
        exchanges = [it for it in self._thread.exchanges.newest_first(100) if not it.turn.rewound]
        earlier = sum(it.turn.number < own.turn.number for it in exchanges)
        messages = history(self._thread.session, self._repository, exchanges[::-1], earlier)
        return [*messages, user_message(self._repository, own)]

    @cached_property
    def _repository(self) -> TurnRepository:
        return self._caller.repository(self._thread.session)

    def _started(self, **more: object) -> ag.BaseEvent:
        metadata = {name: value for name, value in more.items() if value is not None}
        return ag.RunStartedEvent(
            thread_id=self._given.thread_id,
            run_id=self._given.run_id,
            protocol_version="1.0",
            metadata={"sessionId": self._thread.session_id, **metadata},
        )

    def _follow(self, turn_id: str) -> Iterator[Event | None]:
        turn = existing(self._repository, turn_id)
        events = follow(self._repository, turn, 0, behind_a_wait=False)
        return guarded(events, self._caller, self._thread.session)

    def _finish(self, exchange: Exchange, state: dict[str, Any]) -> ag.BaseEvent:
        """Record how the run left the turn, and return the run's last event."""
        if Status(state["status"]).final:
            self._record_end(exchange)
            done = existing(self._repository, exchange.turn.turn_id)
            result = done.result if done.structured_output is None else done.structured_output
            return outcomes.final_event(self._given, state, result)
        if state["pending"] is None:  # the turn is queued behind one that waits
            ahead = self._repository.oldest_unfinished()[1]
            state = {**state, "pending": ahead and ahead.pending and dict(ahead.pending)}
        if outcomes.is_detached(state):
            self._thread.save(exchange, exchange.record.but(detached=True))
        return outcomes.final_event(self._given, state, None)

    def _record_end(self, exchange: Exchange) -> None:
        ended_run_id = exchange.record.ended_run_id or encode(self._given.run_id)
        self._thread.save(exchange, exchange.record.but(ended_run_id=ended_run_id))
