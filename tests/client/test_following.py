"""`stream` gives each event once, whatever becomes of its connection."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from baton_client import ApiError, Turn
from baton_client._following import Frames
from tests.client.peer import NOW, Reply, event, frames, page, pending, problem, turn

RUNNING, TEXT, DONE = (
    event(1, status="running"),
    event(2, "text_delta", text="a\u2028b"),
    event(3, status="completed"),
)


@pytest.fixture
def client(connect, peer):
    return connect(peer.url)


def ids(client, status="queued", **options):
    return [each.id for each in client.session("s").stream(Turn(**turn(status)), **options)]


def test_a_stream_that_drops_is_resumed_and_repeats_nothing(peer, client):
    peer.on("GET stream", frames(RUNNING, TEXT, cut=True), frames(TEXT, DONE))
    peer.on("GET t1", turn("running"))
    assert ids(client) == [1, 2, 3]
    assert [each.headers["Last-Event-ID"] for each in peer.asked("GET stream")] == ["0", "2"]
    assert client.streaming is True


@pytest.mark.parametrize(
    "replies",
    [
        [problem(404, "route_not_found")],
        [Reply(b"Bad gateway", 502)],
        [Reply(b"<html>", kind="text/html")],
        [Reply(b"data: {torn\n\n", kind="text/event-stream")],
        [frames(cut=True), frames()],
    ],
    ids=["missing", "failing", "not a stream", "garbled", "fruitless"],
)
def test_long_polls_take_over_and_the_stream_is_not_tried_again(peer, client, replies):
    other = event(3, turn_id="t2", status="cancelled")
    peer.on("GET stream", *replies)
    peer.on("GET t1", *[turn("running")] * 2)
    peer.on("GET events", *[page(RUNNING), page(TEXT, other, event(4, status="failed"))] * 2)
    assert ids(client) == ids(client) == [1, 2, 4]
    assert len(peer.asked("GET stream")) == len(replies)
    assert client.streaming is False


def test_a_turn_that_ended_while_the_stream_was_down_is_read_to_its_end(peer, client):
    peer.on("GET stream", frames(cut=True))
    peer.on("GET t1", turn("completed", last_event_id=3))
    peer.on("GET events", page(RUNNING, cursor="1"), page(TEXT, DONE))
    assert ids(client) == [1, 2, 3]


def test_only_the_wait_that_is_still_on_ends_a_stream(peer, client):
    old, new = pending("old"), pending("new")
    peer.on("GET stream", frames(event(1, status="waiting", pending=old)))
    peer.on("GET t1", *[turn("waiting", pending=new)] * 2)
    peer.on("GET events", page(event(2, status="running"), event(3, status="waiting", pending=new)))
    assert ids(client) == [1, 2, 3]


def test_a_stream_from_past_the_end_ends(peer, client):
    peer.on("GET stream", frames())
    peer.on("GET t1", turn("completed", last_event_id=3))
    assert ids(client, "completed", after=3) == []


def test_a_deleted_session_is_an_error_and_no_fault_of_the_stream(peer, client):
    peer.on("GET stream", problem(404, "session_not_found"))
    with pytest.raises(ApiError, match="session_not_found"):
        ids(client)
    assert client.streaming is None


def test_what_a_newer_server_adds_is_kept(peer, client):
    archived = turn("archived", finished_at=NOW, last_event_id=3, mood="calm")
    peer.on("GET stream", frames(event(1, status="paused"), event(2, "thought", text="hm")))
    peer.on("GET stream", frames(event(3, status="archived")))
    peer.on("GET t1", turn("paused"), archived, archived)
    session, sent = client.session("s"), Turn(**turn("queued"))
    assert [each.type for each in session.stream(sent)] == ["turn", "thought", "turn"]
    ended = session.wait(sent)
    assert (ended.status, ended.mood, ended.model_dump()["status"]) == (
        "archived",
        "calm",
        "archived",
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.lists(st.text().map(ascii)), st.sampled_from(["\n", "\r\n"]), st.integers(1, 9))
def test_frames_may_be_cut_anywhere(texts, newline, size):
    whole = "".join(f": beat\n\nid: 1\ndata: é{text}\n\n" for text in texts)
    whole = (whole + "data: unfinished\n").replace("\n", newline).encode()
    parser = Frames()
    found = [data for at in range(0, len(whole), size) for data in parser.feed(whole[at:][:size])]
    assert found == [f"é{text}".encode() for text in texts]
