"""A page costs the same however long its list is, and shows what has changed since the last."""

import json
import re
import sys
import uuid
from datetime import timedelta

import pytest

from lambdas.api.app import app
from lambdas.api.routes import changes, files, messages
from lambdas.files import snapshots
from lambdas.files.models import File
from lambdas.files.store import Files
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Role, SessionRules
from lambdas.service.problems import ProblemError
from lambdas.turns.layout import LEDGER, new_ledger, turn_name
from lambdas.turns.models import Profile
from lambdas.turns.states import Status
from store_adapter import Put
from tests.api.people import Person
from tests.files.kit import turn_id, turn_record
from tests.kit.isolation import ROOT
from tests.kit.world import entry

OURS = (f"{ROOT}/lambdas", f"{ROOT}/store_adapter")
TURN = {"turn_id": turn_id(1)}
LISTS = {
    "history": (messages.list_messages, {}),
    "context": (messages.list_messages, {"view": "context"}),
    "inherited": (messages.list_inherited, {}),
    "a turn's": (messages.list_turn_messages, TURN),
    "a reader's entries": (messages.list_entries, {}),
    "subagents": (messages.list_subagents, {}),
    "a subagent's": (messages.list_subagent_messages, {"agent_id": "0"}),
    "files": (files.list_files, {}),
    "changes": (changes.list_changes, TURN),
    "a rewind's": (changes.preview_rewind, TURN),
}
READER = Caller("acme", "request", Role.USER, "bob", SessionRules.PRIVATE)
OPERATOR = Caller("acme", "request", Role.OPERATOR)


@pytest.fixture(autouse=True)
def _as_a_reader(here, monkeypatch):
    monkeypatch.setitem(app.context, "caller", READER)


def said(*texts):
    return [entry(str(uuid.uuid4()), message={"content": str(it)}, own="kept") for it in texts]


def upload(session, *paths):
    listed = {path: File.of(path, b"") for path in paths}
    Files(session.records).put_many(listed, ((it, b"") for it in listed.values()))


def session_of(world, size, subagents=1, **more):
    session, _ = world.host().blocking.create(str(uuid.uuid4()))
    return filled(session, size, subagents, **more)


def filled(session, size, subagents=1, word="", status=Status.COMPLETED):
    """It inherited `size` prompts, and its one turn added as many, and as many files.

    Every list shows `word`, which changes no count and no length.
    """
    records, turn = session.records, turn_record(1, prompt="Hi", history_length=size)
    texts = [f"{word}{it:03d}" for it in range(2 * size)]
    others = {f"subagents/agent-{word}{it}": said(it) for it in range(1, subagents)}
    session.append_all({None: said(*texts), "subagents/agent-0": said(*texts[:size]), **others})
    records.commit(*snapshots.begin(records, turn, snapshots.current(records).items(), 50)[1])
    upload(session, *texts[:size])
    turn = turn.but(started_at="2026", status=status)
    saved = Files(records).load().tree.put("undo/01/after/workspace", **TURN, tracked=True)
    ledger = Put(LEDGER, new_ledger("w", Profile()).but(turns=1).stored())
    records.commit(saved, ledger, Put(turn_name(turn.turn_id), turn.stored()))
    return session


def page(name, session, **more):
    route, arguments = LISTS[name]
    return json.loads(route(session, **arguments, **more).body)


def shown(name, session):
    return json.dumps(page(name, session))


def words_in(name, session):
    return set(re.findall(r"(old|new)\d", shown(name, session)))


def lines_for_a_later_page(name, session):
    """How many lines of Baton's own code it runs."""
    cursor, lines = page(name, session, limit=2)["cursor"], []

    def trace(frame, _event, _argument):
        if frame.f_code.co_filename.startswith(OURS):
            lines.append(frame.f_lineno)
            return trace
        return None

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        assert len(page(name, session, limit=2, cursor=cursor)["items"]) == 2
    finally:
        sys.settrace(earlier)
    return len(lines)


def test_a_later_page_of_a_list_ten_times_as_long_is_no_more_work(world):
    small, large = (session_of(world, size) for size in (6, 60))
    few, many = (session_of(world, 6, subagents) for subagents in (6, 60))
    pairs = [(name, small, large) for name in LISTS if name != "subagents"]
    pairs += [(name, few, many) for name in ("subagents", "a subagent's", "a turn's")]
    growth = [
        (name, lines_for_a_later_page(name, more) / lines_for_a_later_page(name, less))
        for name, less, more in pairs
    ]
    assert [(name, round(it, 1)) for name, it in growth if it > 1.1] == []


def test_the_pages_of_a_list_add_up_to_it(world):
    session = session_of(world, 4, subagents=4)
    for name in LISTS:
        pages = [page(name, session, limit=2)]
        while cursor := pages[-1]["cursor"]:
            pages.append(page(name, session, limit=2, cursor=cursor))
        assert {len(it["items"]) for it in pages[:-1]} == {2}, name
        assert [it for each in pages for it in each["items"]] == page(name, session)["items"], name


@pytest.mark.parametrize(
    "name", ["history", "context", "a turn's", "a reader's entries", "a subagent's"]
)
def test_a_page_shows_an_append_and_a_rewind_since_the_last(world, name):
    session = session_of(world, 1)
    subpath = "subagents/agent-0" if name == "a subagent's" else None
    shown(name, session)
    session.append(said("appended"), subpath)
    assert "appended" in shown(name, session)
    session.rewind({None: 2, "subagents/agent-0": 1})
    session.append(said("instead"), subpath)
    assert "instead" in shown(name, session)
    assert "appended" not in shown(name, session)


@pytest.mark.parametrize("name", ["history", "a reader's entries", "a subagent's"])
def test_pages_from_before_and_after_an_edit_are_never_joined(world, name):
    session = session_of(world, 4)
    subpath = "subagents/agent-0" if name == "a subagent's" else None
    early, late = (page(name, session, limit=it)["cursor"] for it in (1, 3))
    session.rewind({None: 2, "subagents/agent-0": 2})
    session.append(said("an", "edit"), subpath)
    assert page(name, session, cursor=early)["items"] == page(name, session)["items"][1:]
    with pytest.raises(ProblemError) as refusal:
        page(name, session, cursor=late)
    assert (refusal.value.status, refusal.value.code) == (409, "list_changed")


def test_an_item_that_comes_in_front_of_the_cursor_repeats_none(world):
    session = session_of(world, 1, subagents=3)
    cursor = page("subagents", session, limit=2)["cursor"]
    session.append(said("new"), "subagents/agent-00")
    assert [it["agent_id"] for it in page("subagents", session, cursor=cursor)["items"]] == ["2"]


def redacted(world, old):
    with old.rewriting() as copy:
        filled(copy, 1, 2, "new")
    return world.host().blocking.get(old.session_id)


def created_again(world, old):
    old.delete()
    return filled(world.host().blocking.create(old.session_id)[0], 1, 2, "new")


def restored_from_a_backup(world, old):
    old.delete()
    with world.host().blocking.draft(old.session_id) as draft:
        filled(draft, 1, 2, "new")
    return world.host().blocking.get(old.session_id)


def of_another_tenant(world, old):
    store = world.host(namespace="another").blocking
    return filled(store.create(old.session_id)[0], 1, 2, "new")


@pytest.mark.parametrize(
    "successor", [redacted, created_again, restored_from_a_backup, of_another_tenant]
)
def test_no_list_passes_to_a_session_of_the_same_id_and_the_same_lengths(world, successor):
    for name in LISTS:
        old = session_of(world, 1, 2, word="old")
        assert words_in(name, old) == {"old"}, name
        assert words_in(name, successor(world, old)) == {"new"}, name


def test_an_undeleted_session_is_not_shown_what_had_its_id_meanwhile(world):
    store = world.host().blocking
    for name in LISTS:
        old = session_of(world, 1, 2, word="old")
        old.delete(keep_for=timedelta(days=1))
        new = filled(store.create(old.session_id)[0], 1, 2, "new")
        assert words_in(name, new) == {"new"}, name
        new.delete()
        assert words_in(name, store.deleted.get(old.session_id).undelete()) == {"old"}, name


def test_a_kept_list_is_refused_to_whoever_may_not_read_its_session(rig):
    backend = Person(rig, {"X-Tenant-Id": rig.tenant()})
    ann, bob = backend.acting(user="ann"), backend.acting(user="bob")
    stranger = ann.acting(tenant=rig.tenant())
    source = {"session_id": str(uuid.uuid4()), "entries": said("private")}
    session = "/sessions/" + ann.ok("POST", "/sessions/import", source)["session_id"]
    for name in ("messages", "inherited", "transcript", "subagents", "files"):
        path, refused = f"{session}/{name}", (404, "session_not_found")
        ann.ok("PATCH", session, {"shared_with": ["bob"]})
        bob.ok("GET", path)
        ann.ok("PATCH", session, {"shared_with": []})
        assert bob.refusal("GET", path) == stranger.refusal("GET", path) == refused
    ann.ok("GET", f"{session}/messages")
    ann.ok("DELETE", session)
    assert ann.refusal("GET", f"{session}/messages") == refused


def test_a_reader_is_not_given_the_page_that_was_made_for_the_user(world):
    session = session_of(world, 1)
    for may_direct in (True, False, True):
        app.context["caller"] = OPERATOR if may_direct else READER
        given = page("a reader's entries", session)["items"][1]
        assert ("own" in given) == may_direct


def test_a_page_shows_the_subagents_and_the_files_of_now(world):
    session = session_of(world, 2, status=Status.RUNNING)

    def listed(name, field):
        return [it[field] for it in page(name, session)["items"]]

    assert listed("subagents", "agent_id") == ["0"]
    assert "1" not in listed("a turn's", "agent_id")
    session.append([it | {"timestamp": "2027"} for it in said("new")], "subagents/agent-1")
    assert listed("a turn's", "agent_id")[-1] == listed("subagents", "agent_id")[-1] == "1"
    count = len(listed("a turn's", "agent_id"))
    session.append([it | {"timestamp": "2027"} for it in said("more")], "subagents/agent-1")
    assert len(listed("a turn's", "agent_id")) == count + 1
    session.rewind({None: 4, "subagents/agent-1": 0})
    session.append(said("newer"), "subagents/agent-2")
    assert listed("subagents", "agent_id") == ["0", "2"]

    assert listed("files", "path") == ["000", "001"]
    upload(session, "002")
    assert listed("files", "path") == ["000", "001", "002"]
    assert listed("a rewind's", "path") == ["000", "001"]
    Files(session.records).put("001", b"An upload outlives a rewind.")
    assert listed("a rewind's", "path") == ["000"]
    assert listed("changes", "path") == ["000", "001"]
    saved = Files(session.records).load().tree.put("undo/01/after/workspace", **TURN)
    session.records.commit(saved)
    assert listed("changes", "path") == ["000", "001", "002"]
    assert listed("files", "size")[0] == 0
    Files(session.records).put("000", b"Replaced")
    assert listed("files", "size")[0] == 8
