"""Translates a turn's events to AG-UI events. No I/O."""

import json
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ag_ui import core as ag

from lambdas.stream.agui.run import RunRequest
from lambdas.turns.changed_files import named_in
from lambdas.turns.models import CLIENT_SERVER, Event

CLIENT_TOOL = f"mcp__{CLIENT_SERVER}__"

RunEvents = Iterator[ag.BaseEvent]


def last_answered(events: Iterable[Event], calls: Collection[str]) -> int:
    """The id of the event where the turn last waited on one of `calls`, which ended a run."""
    waits = (it for it in events if it.type == "turn" and it.data["pending"])
    return max((it.id for it in waits if it.data["pending"]["tool_use_id"] in calls), default=0)


def replies_in(events: Iterable[Event]) -> list[ag.Message]:
    """The messages that a front end has after it has received a finished turn's events."""
    translator = Translator([])
    deque(translator.translate(events), maxlen=0)
    return translator.replies


def _message_id(event: Event) -> str:
    """The id is the same in every run, and lets a later run find the message's event."""
    return f"{event.turn_id}-{event.id}"


def _source(message: ag.Message, turn_id: str) -> int:
    turn, _, number = message.id.replace("-retried", "").rpartition("-")
    return int(number) if turn == turn_id and number.isdecimal() and len(number) < 13 else 0


class Translator:
    """Tracks the front end's messages, because removing one takes a snapshot of all the others.

    Attributes:
        replies: The turn's messages so far. The last may still grow.
        state: The data of the turn's latest `turn` event.
    """

    def __init__(self, history: list[ag.Message]) -> None:
        self.state: dict[str, Any] = {}
        self._history, self.replies = history, list[ag.Message]()
        self._streaming: ag.AssistantMessage | None = None
        self._next_id: str | None = None
        # For the agent (None) and each subagent: the message that its next call belongs to.
        self._current: dict[str | None, ag.AssistantMessage] = {}
        self._calls: dict[str, dict[str, Any]] = {}
        self._subagents: dict[str, bool] = {}  # whether each is still open
        self._unanswered: set[str] = set()
        self._has_old_thoughts = False

    @property
    def messages(self) -> list[ag.Message]:
        return [*self._history, *(it.model_copy(deep=True) for it in self.replies)]

    def _snapshot(self) -> ag.BaseEvent:
        return ag.MessagesSnapshotEvent(messages=self.messages)

    def replace(self) -> RunEvents:
        """Replace whatever the front end has.

        A client keeps its reasoning messages, in their old places, unless a snapshot has one. So
        an empty one clears them first, or else this is done again at the next thought.
        """
        messages = self.messages
        self._has_old_thoughts = not any(isinstance(it, ag.ReasoningMessage) for it in messages)
        if not self._has_old_thoughts:
            yield ag.MessagesSnapshotEvent(messages=[ag.ReasoningMessage(id="clear", content="")])
        yield ag.MessagesSnapshotEvent(messages=messages)

    def continue_from(self, run: RunRequest, turn_id: str, shown: int) -> RunEvents:
        """Keep the run's replies up to the event `shown`, and remove the rest from the front end.

        Those are from a run that was cut off, or stand in for an approved call's real result.
        """
        interrupts = {it.interrupt_id for it in run.resume}
        for reply in run.replies if shown else ():
            answers = reply.tool_call_id if isinstance(reply, ag.ToolMessage) else None
            if _source(reply, turn_id) <= shown and answers not in interrupts:
                self.replies.append(reply)
                calls = reply.tool_calls if isinstance(reply, ag.AssistantMessage) else None
                self._unanswered |= {call.id for call in calls or []}
                self._unanswered -= {answers}
        self._has_old_thoughts = any(
            isinstance(it, ag.ReasoningMessage) and _source(it, turn_id) > shown
            for it in run.replies
        )
        if run.continues and len(self.replies) < len(run.replies):
            yield self._snapshot()

    def translate(
        self, events: Iterable[Event | None], shown: int = 0
    ) -> Iterator[ag.BaseEvent | None]:
        """Translate the events after `shown`. None, which means no new event yet, is passed on.

        `events` are the turn's, from its first until it is final or waiting.
        """
        for event in events:
            if event and event.type == "turn":
                self.state = event.data
            if event and event.id > shown:
                yield from self._handle(event)
            else:
                yield None
        yield from self._close()

    def _handle(self, event: Event) -> RunEvents:
        data, new_id = event.data, _message_id(event)
        owner = data.get("parent_tool_use_id")
        yield from self._enter(owner)
        match event.type:
            case "text_delta":
                for kind in filter(data.get, ("note", "reasoning")):
                    yield from self._thought(new_id, kind, data[kind])
                yield from self._stream(new_id, data["text"])
            case "message" if owner is None:
                yield from self._complete(new_id, data["text"])
            case "message" if data["text"]:
                message = self._begin(new_id, owner)
                yield _start(message)
                yield _extend(message, data["text"])
                yield _end(message)
            case "resumed":
                yield from self._retract()
            case "tool_call" if not data["name"].startswith(CLIENT_TOOL):
                self._calls[data["tool_use_id"]] = data
                yield from self._call(new_id, data["name"], data, owner)
            case "turn" if (call := data["pending"]) and call.get("kind") == "client_tool":
                # A front end runs any call of its own that it sees: show only one that waits.
                name = call["tool_name"].removeprefix(CLIENT_TOOL)
                yield from self._call(new_id, name, call, None)
            case "tool_result":
                yield from self._result(new_id, data, owner)

    def _close(self) -> RunEvents:
        yield from self._retract()
        for name in [name for name, is_open in reversed(self._subagents.items()) if is_open]:
            if self.state.get("status") == "waiting":
                outcome = ag.SubagentFinishedSuspendedOutcome()
                yield ag.SubagentFinishedEvent(subagent_run_id=name, outcome=outcome)
            else:
                yield ag.SubagentErrorEvent(subagent_run_id=name, message="The turn ended first.")

    def _begin(self, message_id: str, owner: str | None) -> ag.AssistantMessage:
        if owner is None and self._next_id:
            message_id, self._next_id = self._next_id, None
        message = self._current[owner] = ag.AssistantMessage(id=message_id, subagent_run_id=owner)
        self.replies.append(message)
        return message

    def _thought(self, new_id: str, kind: str, text: str) -> RunEvents:
        metadata = {"kind": kind}
        self.replies.append(ag.ReasoningMessage(id=new_id, content=text, metadata=metadata))
        self._current.pop(None, None)  # so that the next call is shown after the thought
        if self._has_old_thoughts:
            yield from self.replace()
            return
        yield ag.ReasoningStartEvent(message_id=new_id)
        yield ag.ReasoningMessageStartEvent(message_id=new_id, metadata=metadata)
        yield ag.ReasoningMessageContentEvent(message_id=new_id, delta=text)
        yield ag.ReasoningMessageEndEvent(message_id=new_id)
        yield ag.ReasoningEndEvent(message_id=new_id)

    def _stream(self, new_id: str, text: str) -> RunEvents:
        if not text:
            return
        if self._streaming is None:
            self._streaming = self._begin(new_id, None)
            yield _start(self._streaming)
        yield _extend(self._streaming, text)

    def _complete(self, new_id: str, text: str) -> RunEvents:
        streamed = (self._streaming and self._streaming.content) or ""
        if not text.startswith(streamed):
            yield from self._retract()
            streamed = ""
        yield from self._stream(new_id, text.removeprefix(streamed))
        if self._streaming:
            yield _end(self._streaming)
            self._streaming = None

    def _retract(self) -> RunEvents:
        if cut := self._streaming:
            self._streaming = None
            self._current.pop(None, None)
            self.replies = [it for it in self.replies if it is not cut]
            yield _end(cut)
            # assistant-ui keeps its newest message even if a snapshot lacks it. So start an empty
            # one, which the next reply then fills.
            blank = ag.AssistantMessage(id=f"{cut.id}-retried")
            self._next_id = blank.id
            yield from (_start(blank), _end(blank))
            yield self._snapshot()

    def _call(self, new_id: str, name: str, data: dict[str, Any], owner: str | None) -> RunEvents:
        message = self._current.get(owner)
        if message is None or message is self._streaming:  # which could still be retracted
            message = self._begin(new_id, owner)
        call_id, arguments = data["tool_use_id"], json.dumps(data["input"], ensure_ascii=False)
        call = ag.ToolCall(id=call_id, function=ag.FunctionCall(name=name, arguments=arguments))
        message.tool_calls = [*(message.tool_calls or []), call]
        self._unanswered.add(call_id)
        which = {"tool_call_id": call_id, "subagent_run_id": owner}
        yield ag.ToolCallStartEvent(**which, tool_call_name=name, parent_message_id=message.id)
        yield ag.ToolCallArgsEvent(**which, delta=arguments)
        yield ag.ToolCallEndEvent(**which)

    def _result(self, new_id: str, data: dict[str, Any], owner: str | None) -> RunEvents:
        call_id, text = data["tool_use_id"], data["text"]
        if self._subagents.get(call_id):
            self._subagents[call_id] = False
            if data["is_error"]:
                yield ag.SubagentErrorEvent(subagent_run_id=call_id, message=text)
            else:
                yield ag.SubagentFinishedEvent(subagent_run_id=call_id, result=text)
        if call_id in self._unanswered:
            self._unanswered.remove(call_id)
            self._current.pop(owner, None)
            metadata = {"isError": data["is_error"], "truncated": data["truncated"]}
            if owner is None:  # the call that started a subagent names its files too
                metadata |= _files(data)
            result = {"tool_call_id": call_id, "subagent_run_id": owner, "content": text}
            self.replies.append(ag.ToolMessage(id=new_id, metadata=metadata, **result))
            yield ag.ToolCallResultEvent(message_id=new_id, metadata=metadata, **result)

    def _enter(self, subagent: str | None) -> RunEvents:
        """Announce a subagent at its first event. Its id is that of the call that started it."""
        if subagent is None or subagent in self._subagents:
            return
        self._subagents[subagent] = True
        call = self._calls.get(subagent, {})
        task = call.get("input", {})
        yield ag.SubagentStartedEvent(
            subagent_run_id=subagent,
            name=str(task.get("subagent_type") or "general-purpose"),
            description=str(task.get("description") or "") or None,
            parent_tool_call_id=subagent,
            parent_subagent_run_id=call.get("parent_tool_use_id"),
        )


def _files(result: dict[str, Any]) -> dict[str, Any]:
    """As metadata, they come back with each run, so a snapshot keeps them. An activity does not."""
    named = named_in(result)
    files, more = named["files"], named["more_files"]
    return {"files": files, "moreFiles": more} if files or more else {}


def _start(message: ag.AssistantMessage) -> ag.BaseEvent:
    owner = message.subagent_run_id
    return ag.TextMessageStartEvent(message_id=message.id, role="assistant", subagent_run_id=owner)


def _extend(message: ag.AssistantMessage, text: str) -> ag.BaseEvent:
    message.content, owner = (message.content or "") + text, message.subagent_run_id
    return ag.TextMessageContentEvent(message_id=message.id, delta=text, subagent_run_id=owner)


def _end(message: ag.AssistantMessage) -> ag.BaseEvent:
    return ag.TextMessageEndEvent(message_id=message.id, subagent_run_id=message.subagent_run_id)
