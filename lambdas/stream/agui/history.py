"""A session's conversation as AG-UI messages, for a page that has none of it."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from ag_ui import core as ag

from lambdas.service.files.room import HISTORY
from lambdas.service.history import transcripts
from lambdas.service.http import to_json
from lambdas.stream.agui.content import content_of, plain_text
from lambdas.stream.agui.exchanges import Exchange
from lambdas.stream.agui.translation import CLIENT_TOOL, replies_in
from lambdas.turns.models import Event, Turn
from lambdas.turns.repository import TurnRepository
from lambdas.turns.transcript.imported import original
from lambdas.turns.transcript.shared import conversation_only
from store_adapter import SessionHandle, TooLargeError

INHERITED = "inherited-"
"""Starts the id of a message that came with a fork or an import, and so has no turn."""

MAX_SHOWN_BYTES = 12 * 2**20
"""Of a history's JSON. It is sent as one event, and held several times on its way."""
LEFT_OUT = ag.AssistantMessage(
    id=f"{INHERITED}left-out",
    content="(Earlier messages are left out here, because the conversation is too long to show."
    " They are still stored.)",
)


class _Part(NamedTuple):
    """Messages that are shown together or not at all."""

    messages: list[ag.Message]
    size: int

    @classmethod
    def of(cls, messages: Iterable[ag.Message]) -> Self:
        return cls(messages := list(messages), len(to_json(messages)))


def history(
    session: SessionHandle, repository: TurnRepository, exchanges: list[Exchange], finished: int
) -> list[ag.Message]:
    """The inherited messages, and then those of the first `finished` exchanges.

    If they are too many, the newest follow `LEFT_OUT`.
    """

    def newest_first() -> Iterator[_Part | None]:
        replies = _replies(repository, [it.turn for it in exchanges[:finished]])
        for it in reversed(exchanges[:finished]):
            reply, prompt = replies.get(it.turn.turn_id), _Part.of([user_message(repository, it)])
            yield reply and _Part(prompt.messages + reply.messages, prompt.size + reply.size)
        try:
            inherited = _inherited(session, [it.turn for it in exchanges])
        except TooLargeError:
            yield None
        else:
            yield from map(_Part.of, reversed(inherited))

    shown, room = list[list[ag.Message]](), MAX_SHOWN_BYTES
    for part in newest_first():
        if part is None or (room := room - part.size) < 0:
            shown.append([LEFT_OUT])
            break
        shown.append(part.messages)
    return [message for part in reversed(shown) for message in part]


def user_message(repository: TurnRepository, exchange: Exchange) -> ag.UserMessage:
    turn = exchange.turn
    prompt = str(turn.prompt) if turn.inline_prompt else repository.prompt(turn.turn_id)
    return ag.UserMessage(id=exchange.history_id, content=content_of(prompt))


def _replies(repository: TurnRepository, turns: list[Turn]) -> dict[str, _Part]:
    """By each turn's id, for as many of the newest as could be shown."""
    events = {turn.turn_id: list[Event]() for turn in turns}
    ends = {turn.last_event_id: turn.turn_id for turn in turns}
    replies, size = OrderedDict[str, _Part](), 0
    for event in repository.events(0):
        if event.turn_id in events:
            events[event.turn_id].append(event)
        if turn_id := ends.get(event.id):
            replies[turn_id] = _Part.of(replies_in(events.pop(turn_id)))
            size += replies[turn_id].size
            while size > MAX_SHOWN_BYTES:
                size -= replies.popitem(last=False)[1].size
    return replies | {turn_id: _Part.of(replies_in(it)) for turn_id, it in events.items()}


def _inherited(session: SessionHandle, turns: list[Turn]) -> list[Iterator[ag.Message]]:
    """What the transcript held before the session's first turn: each message, converted."""
    length = next((turn.history_length or 0 for turn in turns if turn.started_at), None)
    lines = [] if length == 0 else session.lines({None: None}, max_bytes=HISTORY.size)[None]
    entries = [it for line in lines[:length] for it in conversation_only([original(line.entry)])]
    del lines
    return [
        _converted(message, f"{INHERITED}{number}")
        for number, message in enumerate(transcripts.main_history(entries))
        if message.type != "compaction" and not message.abandoned
    ]


def _converted(message: transcripts.Message, message_id: str) -> Iterator[ag.Message]:
    calls = []
    for number, block in enumerate(message.content):
        block_id = f"{message_id}-{number}"
        match block:
            case {"type": "thinking", "thinking": str(thought)} if thought:
                yield ag.ReasoningMessage(id=block_id, content=thought)
            case {"type": "tool_result", "tool_use_id": str(call_id)}:
                text = plain_text(content_of(block.get("content") or ""))
                yield ag.ToolMessage(id=block_id, tool_call_id=call_id, content=text)
            case {"type": "tool_use", "id": str(call_id), "name": str(name)}:
                arguments = json.dumps(block.get("input", {}), ensure_ascii=False)
                function = ag.FunctionCall(name=name.removeprefix(CLIENT_TOOL), arguments=arguments)
                calls.append(ag.ToolCall(id=call_id, function=function))
    content = content_of(message.content)
    if message.type == "user" and content:
        yield ag.UserMessage(id=message_id, content=content)
    elif content or calls:
        said = plain_text(content) or None
        yield ag.AssistantMessage(id=message_id, content=said, tool_calls=calls or None)
