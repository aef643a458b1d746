"""The event log. Its newest events live in the ledger, and move to a page when it is full.

So a worker publishes an event with one small write, and a follower gets it with one read.
"""

import zlib
from collections.abc import Iterator, Sequence

from lambdas.runtime.json_text import to_json
from lambdas.turns import old_formats
from lambdas.turns.models import Event, Ledger, Row
from store_adapter import Put, Records

# With its keys, a ledger of this much stays within one write unit.
LIVE_BYTES = 830
_PAGES_PER_READ = 25


def appended(ledger: Ledger, rows: Sequence[Row]) -> tuple[Ledger, list[Put]]:
    """Place `rows`, which `ledger.events` already counts: the ledger to write, and any pages."""
    before = ledger.events - len(rows)
    whole = ledger.but(tail=[*ledger.tail, *rows])
    if not rows or _fits(whole):
        return whole, []
    if ledger.tail and _fits(fresh := ledger.but(tail=list(rows))):
        return fresh, [Put(_name(before), ledger.tail, None)]
    return ledger.but(tail=[]), [Put(_name(ledger.events), whole.tail, None)]


def read(records: Records, ledger: Ledger, after: int) -> Iterator[Event]:
    """The events that follow `after`, at least up to `ledger`'s last, fetched as they are used."""
    tail = _events(ledger.tail, ledger.events)
    in_pages = ledger.events - len(tail)
    pages = records.scan("event/", after=_name(after), page_size=_PAGES_PER_READ)
    while after < in_pages and (page := next(pages, None)):
        last, value = int(page.name.removeprefix("event/")), page.value
        events = old_formats.single_event(value) or _events(value, last)
        if events[0].id > after + 1:
            break
        yield from (event for event in events if event.id > after)
        after = last
    if after >= in_pages:  # otherwise the query saw part of a transaction; the next sees the rest
        yield from (event for event in tail if event.id > after)


def _events(rows: Sequence[Row], last: int) -> list[Event]:
    return [
        Event.model_construct(id=number, type=kind, turn_id=turn_id, created_at=at, data=data)
        for number, (kind, turn_id, at, data, *_) in enumerate(rows, last - len(rows) + 1)
    ]


def _fits(ledger: Ledger) -> bool:
    text = to_json(ledger.stored()).encode()
    return len(text) <= 32 * LIVE_BYTES and len(zlib.compress(text)) <= LIVE_BYTES


def _name(last: int) -> str:
    """A page is named for its last event, so the one that holds an event is the first after it."""
    return f"event/{last:012d}"
