from concurrent.futures import ThreadPoolExecutor

import pytest

from lambdas.turns.book import Happening, TurnBook
from lambdas.turns.states import Status


@pytest.fixture
def records(world):
    return world.host().blocking.create("s")[0].records


def accept(book, prompt="hi"):
    return book.accept(prompt, "request", limit=100, key=None, digest="")[0]


def test_racing_writers_number_turns_and_events_without_gaps(records):
    def write(n):
        book = TurnBook(records)
        book.publish(accept(book, str(n)).turn_id, [Happening("message", {"n": n})] * 2)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    book = TurnBook(records)
    assert [event.id for event in book.events(0, 100)] == list(range(1, 25))
    assert [int(turn_id[:6]) for turn_id in book.ledger().unfinished] == list(range(1, 9))
    assert sorted(map(book.prompt, book.ledger().unfinished)) == list("01234567")


def test_a_lost_reply_doubles_neither_a_turn_nor_an_event(world, records):
    book, lost = TurnBook(records), []

    def every_other_write(operation):
        lost.extend([operation] * (operation == "TransactWriteItems"))
        return "lost_reply" if operation == "TransactWriteItems" and len(lost) % 2 else None

    world.faults.choose = every_other_write
    turn = accept(book)
    book.publish(turn.turn_id, [Happening("message", {})])
    book.change(turn.turn_id, lambda it: it.to(Status.RUNNING))
    assert [event.type for event in book.events(0, 100)] == ["turn", "message", "turn"]
    assert (book.ledger().turns, len(lost)) == (1, 6)


@pytest.mark.parametrize("final", [status for status in Status if status.final])
def test_a_final_turn_never_changes_state_again(records, final):
    turn = accept(TurnBook(records)).to(Status.RUNNING).to(final)
    for status in Status:
        with pytest.raises(ValueError, match="cannot go from"):
            turn.to(status)
