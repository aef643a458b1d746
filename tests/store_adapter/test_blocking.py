"""The blocking handle: groups, rewinds and attachments."""

import anyio
import pytest

from store_adapter import (
    Join,
    Leave,
    Put,
    RecordConflictError,
    SessionBusyError,
    SessionNotFoundError,
)
from tests.kit.world import DAY, entry


@pytest.fixture
def sessions(world):
    return world.host().blocking


@pytest.fixture
def handle(sessions):
    return sessions.create("s")[0]


def ids(page):
    return [each.session_id for each in page.items]


def test_a_handle_does_not_reach_a_later_session_of_the_same_id(sessions, handle):
    handle.delete()
    sessions.create("s")
    for call in (handle.load, handle.info, lambda: handle.append([entry("late")])):
        with pytest.raises(SessionNotFoundError):
            call()
    assert sessions.get("s").load() == []


def test_a_group_is_listed_newest_first_with_records_in_three_requests(world, sessions):
    for n in range(6):
        world.now += 1
        sessions.create(f"s{n}", Join(f"user {n % 2}"), Put("profile", n))
    world.now += 1
    sessions.get("s0").records.relist("user 0")
    sessions.get("s1").records.relist("user 0")  # not a member, and does not become one
    world.faults.calls.clear()
    page = sessions.recent(2, group="user 0", record="profile")
    assert len(world.faults.calls) == 3
    assert [(it.session_id, it.record.value) for it in page.items] == [("s0", 0), ("s4", 4)]
    assert ids(sessions.recent(2, page.cursor, group="user 0")) == ["s2"]
    assert ids(sessions.recent(5, page.items[0].cursor, group="user 0")) == ["s4", "s2"]


def test_a_group_loses_a_session_that_leaves_or_is_deleted(world, sessions):
    left, deleted = (sessions.create(name, Join("g"))[0] for name in "ab")
    left.records.commit(Leave("g"))
    deleted.delete()
    sessions.create("b")
    assert ids(sessions.recent(group="g")) == []
    list(sessions.erase("g"))
    assert sorted(ids(sessions.recent())) == ["a", "b"]
    assert not [item for item in world.items() if "#g" in item["pk"]["S"]]


@pytest.mark.parametrize("group", ["g", None])
def test_erasing_is_not_stopped_by_a_damaged_head(world, sessions, group):
    for name in ("damaged", "whole"):
        sessions.create(name, Join("g"), Put("note", 1))
    [head] = [item for item in world.items("damaged") if "gen" in item]
    world.put({**head, "v": {"N": "9"}, "chunks": {"S": "many"}})
    assert sum(sessions.erase(group)) == 2
    assert world.items() == []


def test_a_rewind_cuts_transcripts_and_keeps_the_title(world, sessions, handle):
    title = {"type": "custom-title", "customTitle": "Kept"}
    handle.append([entry("a"), entry("b")])
    handle.append([title, entry("a", changed="later"), entry("c")])
    assert handle.load(length=2) == [entry("a"), entry("b")]
    for name in ("shortened", "removed"):
        handle.append([entry("1"), entry("2")], name)
    handle.rewind({None: 1, "shortened": 1, "removed": 0}, Put("note", "with the cut"))
    handle.append([entry("a"), entry("c")])  # the first is still known, the second is new again
    for each in (handle, world.host().blocking.get("s")):
        assert each.load() == [entry("a"), title, entry("c")]
        assert (each.subpaths(), each.load("shortened")) == (["shortened"], [entry("1")])
    assert handle.info().summary["custom_title"] == "Kept"
    assert handle.records.get("note").value == "with the cut"


def test_a_rewind_removes_more_subagents_than_a_transaction_holds(handle):
    handle.append([entry("a")])
    for n in range(55):
        handle.append([entry("1")], str(n))
    handle.rewind({None: 0, **dict.fromkeys(handle.subpaths(), 0)})
    assert handle.load() == handle.subpaths() == []


def test_a_rewind_is_all_or_nothing_and_waits_for_a_holder(world, handle):
    handle.append([entry("a"), entry("b")])
    with pytest.raises(RecordConflictError):
        handle.rewind({None: 1}, Put("note", 1, expect="another revision"))
    with handle.leased(60), pytest.raises(SessionBusyError):
        handle.rewind({None: 1})
    assert len(handle.load()) == 2
    world.faults.choose = lambda it: "lost_reply" if world.faults.calls.count(it) == 1 else None
    world.faults.calls.clear()
    handle.rewind({None: 1}, Put("note", 1, expect=None))
    assert handle.load() == [entry("a")]


def test_the_sweep_spares_every_attachment_that_a_record_names(world, handle):
    kept = [handle.records.attach(b"0123456789") for _ in range(2)]
    handle.records.attach(b"stray")
    handle.records.commit(Put("packs", {}, attachments=kept))
    world.now += DAY
    assert anyio.run(world.host().sweep).stray_objects == 1
    assert list(handle.records.get("packs").attachments) == kept
    assert handle.records.read_attachment(kept[1], start=2, size=3) == b"234"
