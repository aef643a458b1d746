"""The loop that commits changes, and the event log, against a real table."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from lambdas.turns import changes
from lambdas.turns.layout import LEDGER, turn_name
from lambdas.turns.models import Posting
from lambdas.turns.queue import RefusedError
from lambdas.turns.repository import NewEvent, TurnRepository
from lambdas.turns.states import Status
from store_adapter import LeaseLostError, Put

WRITES = ("TransactWriteItems", "PutItem")


@pytest.fixture
def handle(world):
    return world.host().blocking.create("s")[0]


@pytest.fixture
def api(handle):
    return TurnRepository(handle.records)


@pytest.fixture
def worker(handle, api):
    """A book under the lease, and the id of the turn that it has started."""
    turn_id = accept(api).turn_id
    with handle.leased(60) as leased:
        repository = TurnRepository(leased.records)
        repository.apply(changes.start, turn_id, history_length=0)
        yield repository, turn_id


def accept(repository, prompt="hi", key=None, **options):
    return repository.accept(Posting(prompt, "request", key=key, **options), limit=100)[0]


def text(words):
    return [NewEvent("text_delta", {"text": words})]


def test_racing_writers_number_turns_and_events_without_gaps(handle):
    def write(n):
        repository = TurnRepository(handle.records)
        repository.publish(accept(repository, str(n)).turn_id, [NewEvent("message", {"n": n})] * 2)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    repository = TurnRepository(handle.records)
    assert [event.id for event in repository.events(0)] == list(range(1, 25))
    assert [int(turn_id[:6]) for turn_id in repository.ledger().unfinished] == list(range(1, 9))
    assert sorted(map(repository.prompt, repository.ledger().unfinished)) == list("01234567")


def test_a_lost_reply_doubles_neither_a_turn_nor_an_event(world, api):
    lost = []

    def every_other_write(operation):
        lost.extend([operation] * (operation in WRITES))
        return "lost_reply" if operation in WRITES and len(lost) % 2 else None

    world.faults.choose = every_other_write
    turn = accept(api)
    api.publish(turn.turn_id, [NewEvent("message", {})])
    api.apply(changes.start, turn.turn_id, history_length=0)
    assert [event.type for event in api.events(0)] == ["turn", "message", "turn"]
    assert (api.ledger().turns, len(lost)) == (1, 6)


def test_a_lost_reply_doubles_no_event_even_if_another_writer_follows_it(world, handle, worker):
    repository, turn_id = worker
    steps = iter(["lost_reply", "overtaken"])

    def choose(operation):
        step = next(steps, None) if operation == "PutItem" else None
        if step == "overtaken":
            accept(TurnRepository(handle.records))
        return step

    world.faults.choose = choose
    repository.publish(turn_id, text("once"))
    assert [event.type for event in repository.events(0)] == ["turn", "turn", "text_delta", "turn"]


def test_text_is_one_plain_write_and_a_follower_reads_one_item(world, api, worker):
    repository, turn_id = worker
    world.faults.calls.clear()
    repository.publish(turn_id, text("word"))
    assert [event.data for event in api.events(2)] == [{"text": "word"}]
    assert world.faults.calls == ["PutItem", "GetItem"]


def test_the_log_reads_whole_from_any_id_across_pages(world, api, worker):
    repository, turn_id = worker
    said = [secrets.token_hex(size) for size in (50, 400, 10, 300, 300, 40_000, 5, 600, 5)]
    for each in said:
        repository.publish(turn_id, text(each))
    whole = list(api.events(0))
    assert [event.data["text"] for event in whole[2:]] == said
    assert all(list(api.events(after)) == whole[after:] for after in range(len(whole) + 2))
    assert 2 < len(world.items("r/event/")) < len(said)
    [live] = world.items(f"r/{LEDGER}")
    assert sum(len(name) + len(*it.values()) for name, it in live.items()) <= 1024


def test_a_reader_stops_at_a_page_that_it_cannot_see_yet(world, api, worker):
    repository, turn_id = worker
    for _ in range(4):
        repository.publish(turn_id, text(secrets.token_hex(900)))
    world.remove(world.items("r/event/")[1])
    assert [event.id for event in api.events(0)] == [1, 2, 3]


def test_a_superseded_worker_can_neither_publish_nor_finish(handle, worker):
    repository, turn_id = worker
    handle.revoke(handle.holder())
    TurnRepository(handle.records).apply(
        changes.crash, turn_id, "gone", invocation=1, seconds=1, limit=3
    )
    for late in (
        lambda: repository.publish(turn_id, text("late")),
        lambda: repository.apply(changes.finish, turn_id, Status.COMPLETED),
        lambda: repository.look(turn_id, exact=True),
    ):
        with pytest.raises(LeaseLostError):
            late()
    assert [event.type for event in repository.events(0)] == ["turn", "turn"]


def test_a_worker_sees_a_cancel_and_a_steering_turn_in_one_read(world, api, worker):
    repository, turn_id = worker
    cancelled, ledger = repository.look(turn_id)
    assert (cancelled, ledger.steering) == (False, [])
    steering = accept(api, when_busy="steer")
    api.apply(changes.cancel, turn_id)
    world.faults.calls.clear()
    cancelled, ledger = repository.look(turn_id)
    assert (cancelled, ledger.steering) == (True, [steering.turn_id])
    assert world.faults.calls == ["GetItem"]


def test_a_stale_memory_causes_no_refusal(handle, api):
    first = accept(api)
    TurnRepository(handle.records).apply(changes.cancel, first.turn_id)
    accept(api, when_busy="reject")
    with pytest.raises(RefusedError, match="busy"):
        accept(api, when_busy="reject")


@pytest.mark.parametrize("when_busy", ["queue", "reject", "steer", "interrupt"])
@pytest.mark.parametrize("stale", [False, True])
def test_a_repeat_that_read_ahead_gets_the_first_turn(handle, api, when_busy, stale):
    again = TurnRepository(handle.records)
    again.read_ahead()
    first = accept(api, key="once", when_busy=when_busy)
    if not stale:
        again.read_ahead()
    assert accept(again, key="once", when_busy=when_busy) == first
    assert list(api.turns(None, 10)) == [first]
    with pytest.raises(RefusedError, match="different request"):
        accept(again, key="once", digest="other")


def test_an_interrupt_cancels_the_line_and_its_repeat_spares_itself(api, worker):
    _, running = worker
    queued = accept(api)
    for gone in ("000002-ffffffffffff", "000009-000000000000"):  # as after a restore
        with pytest.raises(RefusedError, match="had not seen"):
            accept(api, when_busy="interrupt", last_turn=gone)
    urgent = accept(api, key="once", when_busy="interrupt")
    assert accept(api, key="once", when_busy="interrupt") == urgent
    assert (api.turn(running).cancel_requested, api.turn(queued.turn_id).status) == (
        True,
        "cancelled",
    )
    assert not api.turn(urgent.turn_id).cancel_requested


def test_fields_from_a_later_release_survive_a_rewrite(handle, api):
    turn_id = accept(api).turn_id
    names = LEDGER, turn_name(turn_id)
    for name in names:
        handle.records.commit(Put(name, {**handle.records.get(name).value, "later": [1]}))
    turn = TurnRepository(handle.records).apply(changes.cancel, turn_id)
    assert [handle.records.get(name).value["later"] for name in names] == [[1], [1]]
    assert "later" not in dict(turn.view())


def test_a_wake_up_names_the_oldest_turn_and_a_wrong_name_costs_only_a_request(world, handle):
    named = []
    api = TurnRepository(handle.records, wake=named.append)
    first, second = accept(api).turn_id, accept(api).turn_id
    assert named[0] == first
    for hint, requests in ((first, 1), (second, 2), ("000009-0123456789ab", 2), (None, 2)):
        seen = []
        world.faults.choose = seen.append
        assert TurnRepository(handle.records).oldest_unfinished(hint)[1].turn_id == first
        assert len(seen) == requests
