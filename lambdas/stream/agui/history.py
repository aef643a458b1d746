"""A session's conversation as AG-UI messages, for a page that has none of it."""

from collections import defaultdict
from collections.abc import Iterator

from ag_ui import core as ag

from lambdas.service.history import inherited
from lambdas.stream.agui.content import content_of
from lambdas.stream.agui.exchanges import Exchange
from lambdas.stream.agui.translation import CLIENT_TOOL, replies_in
from lambdas.turns.models import Event
from lambdas.turns.repository import TurnRepository
from store_adapter import SessionHandle


def history(
    session: SessionHandle, repository: TurnRepository, exchanges: list[Exchange], finished: int
) -> list[ag.Message]:
    """The inherited messages, and then those of the first `finished` exchanges."""
    events = defaultdict[str, list[Event]](list)
    for event in repository.events(0):
        events[event.turn_id].append(event)
    messages = list(_inherited(session))
    for it in exchanges[:finished]:
        messages += [user_message(repository, it), *replies_in(events[it.turn.turn_id])]
    return messages


def user_message(repository: TurnRepository, exchange: Exchange) -> ag.UserMessage:
    turn = exchange.turn
    prompt = str(turn.prompt) if turn.inline_prompt else repository.prompt(turn.turn_id)
    return ag.UserMessage(id=exchange.history_id, content=content_of(prompt))


def _inherited(session: SessionHandle) -> Iterator[ag.Message]:
    for exchange in inherited.exchanges(session):
        if content := content_of(exchange.prompt):
            yield ag.UserMessage(id=exchange.id, content=content)
        yield from replies_in(map(_by_its_own_name, exchange.events))


def _by_its_own_name(event: Event) -> Event:
    """A turn's call of a client tool is shown only while it waits. These never will."""
    if event.type != "tool_call":
        return event
    return event.but(data={**event.data, "name": event.data["name"].removeprefix(CLIENT_TOOL)})
