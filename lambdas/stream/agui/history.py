"""A session's conversation as AG-UI messages, for a page that has none of it."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from ag_ui import core as ag

from lambdas.runtime.json_text import to_json
from lambdas.service.files import room
from lambdas.service.history import inherited
from lambdas.service.history.inherited import InheritedExchange
from lambdas.stream.agui.content import content_of
from lambdas.stream.agui.exchanges import Exchange
from lambdas.stream.agui.translation import CLIENT_TOOL, replies_in
from lambdas.turns.models import Event, Turn
from lambdas.turns.repository import TurnRepository
from store_adapter import SessionHandle, TooLargeError

MAX_SHOWN_BYTES = 12 * 2**20
"""Of a history's JSON. It is sent as one event, and held several times on its way."""
LEFT_OUT = ag.AssistantMessage(
    id="inherited-left-out",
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
            earlier = _inherited(session, [it.turn for it in exchanges])
        except TooLargeError:
            yield None
        else:
            yield from (_Part.of(_messages(it)) for it in reversed(earlier))

    shown, left = list[list[ag.Message]](), MAX_SHOWN_BYTES
    for part in newest_first():
        if part is None or (left := left - part.size) < 0:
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


def _inherited(session: SessionHandle, turns: list[Turn]) -> list[InheritedExchange]:
    """Raises `TooLargeError` if the transcript would not fit once it is parsed."""
    if next((turn.history_length for turn in turns if turn.started_at), None) == 0:
        return []
    session.lines({None: None}, max_bytes=room.INHERITED.size)
    found = inherited.exchanges(session)
    room.free()
    return found


def _messages(exchange: InheritedExchange) -> Iterator[ag.Message]:
    if content := content_of(exchange.prompt):
        yield ag.UserMessage(id=exchange.id, content=content)
    yield from replies_in(map(_by_its_own_name, exchange.events))


def _by_its_own_name(event: Event) -> Event:
    """A turn's call of a client tool is shown only while it waits. These never will."""
    if event.type != "tool_call":
        return event
    return event.but(data={**event.data, "name": event.data["name"].removeprefix(CLIENT_TOOL)})
