"""A long conversation is held as text or in batches, and refused by name when it cannot be."""

import gc
import json
import uuid
from contextlib import suppress
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lambdas.files.store import Files
from lambdas.service.data import backups, copies, redaction
from lambdas.service.files import room, uploads
from lambdas.service.history import imports, past, transcripts
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Import
from lambdas.stream.agui import history
from lambdas.stream.agui.exchanges import Exchange, MessageRecord
from lambdas.turns.models import Event
from lambdas.turns.redactor import Redactor
from store_adapter import CorruptSessionError, Put, streaming
from tests.files.kit import turn_record
from tests.files.test_limits import MIB, at_most, store
from tests.kit.world import entry

JSON = st.recursive(
    st.none() | st.integers() | st.text('a",]\\é'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("a["), inner),
    max_leaves=8,
)


def conversation(size):
    """With as many small values as the CLI's own entries have."""
    fields = {f"field{n}": {"tokens": 1000 + n} for n in range(20)}
    one = entry("0" * 8, message={"content": "word " * 200}, **fields)
    return [one | {"uuid": f"{n:08d}"} for n in range(size // len(json.dumps(one)))]


def stored(world, entries):
    """As a cold function finds it."""
    session, _ = world.host().blocking.create(session_id := str(uuid.uuid4()))
    for start in range(0, len(entries), 200):
        session.append(entries[start : start + 200])
    return world.host().blocking.get(session_id)


@pytest.fixture
def small_function(monkeypatch):
    """It has room for about 1 MiB of JSON."""
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "164")


def refused(what):
    return pytest.raises(
        ProblemError,
        match=what,
        check=lambda it: (it.status, it.code) == (413, "session_too_large"),
    )


def test_a_backup_holds_the_conversation_as_text(world):
    session = stored(world, entries := conversation(4 * MIB))
    with at_most(3.5 * 4 * MIB):  # one copy is the store's cache, which stops at 32 MiB
        text = backups.back_up(session)
    assert backups.SessionBackup(**json.loads(text)).transcript == entries


def test_a_rewind_holds_the_conversation_as_text(world):
    session = stored(world, entries := conversation(4 * MIB))
    kept = len(entries) // 2
    with at_most(4 * 4 * MIB):
        record = past.rewind_record(1, [], past.transcripts_of(session), {None: kept})
        session.rewind({None: kept}, record)
    [cut] = session.records.get(record.name).value["transcripts"]
    assert (session.load(), cut["entries"]) == (entries[:kept], entries[kept:])
    session.append(entries[kept - 1 : kept + 1])
    assert session.load() == entries[: kept + 1]


def test_a_restore_writes_the_conversation_in_batches(world, monkeypatch):
    monkeypatch.setattr("store_adapter._transcripts.batches.BATCH_BYTES", MIB // 8)
    copy, _ = copies.read(stored(world, entries := conversation(4 * MIB)))
    target = stored(world, [])
    with at_most(1.5 * 4 * MIB):
        copies.write(target, copy, {})
    assert target.load() == entries


def test_many_subagents_take_few_requests_to_write_read_and_remove(world):
    def requests(call):
        start = len(world.faults.calls)
        return call(), len(world.faults.calls) - start

    subagents = {f"subagents/agent-{number}": [entry(str(number))] for number in range(100)}
    copy = copies.read(stored(world, [entry("main")]))[0].but(subagents=subagents)
    session = stored(world, [])
    assert requests(lambda: copies.write(session, copy, {}))[1] <= 10
    session = world.host().blocking.get(session.session_id)
    (again, _), reading = requests(lambda: copies.read(session))
    assert (again.subagents, reading <= 25) == (subagents, True)
    assert requests(lambda: session.rewind({None: 1, **dict.fromkeys(subagents, 0)}))[1] <= 10
    assert session.subpaths() == []


def test_one_lost_chunk_among_many_subagents_is_an_error(world):
    session = stored(world, [])
    session.append_all({str(number): [entry()] for number in range(20)})
    session.append([entry()], "7")
    for item in (it for it in world.items("c/") if it["sk"]["S"].endswith("1")):
        world.remove(item)
    with pytest.raises(CorruptSessionError, match="is missing"):
        world.host().blocking.get(session.session_id).lines()


def test_subagents_whose_reply_was_lost_are_stored_once(world):
    session, subagents = stored(world, []), {"a": [entry()], "b": [entry()]}
    world.faults.script(None, "lost_reply")
    session.append_all(subagents)
    assert {it: session.load(it) for it in session.subpaths()} == subagents


@pytest.mark.parametrize("part", ["transcript", "subagents", "records", "files"])
def test_a_session_too_large_for_a_backup_is_refused(world, small_function, part):
    session, half = stored(world, []), conversation(MIB * 3 // 4)
    match part:
        case "transcript":
            session.append(conversation(2 * MIB))
        case "subagents":
            session.append(half, "a")
            session.append(half, "b")
        case "records":
            session.records.commit(Put("a", half), Put("b", half))
        case "files":
            store(Files(session.records), map(str, range(3000)))
    with refused("A backup can take 1 MiB"):
        backups.back_up(session)


def test_a_transcript_too_large_for_a_rewind_is_refused_before_it_is_held(world, small_function):
    session = stored(world, [])
    session.append([entry(text="x" * 32 * MIB)])
    session = world.host().blocking.get(session.session_id)
    with at_most(5 * MIB), refused("A rewind, an edit or a fork .* grows with the function's"):
        past.transcripts_of(session)


def test_a_redaction_that_is_too_large_is_refused_and_changes_nothing(world, monkeypatch):
    session = stored(world, entries := conversation(MIB))
    Files(session.records).put("large", bytes(MIB + 1))
    with monkeypatch.context() as patch, refused("A fork has no earlier versions"):
        patch.setattr(redaction, "MAX_CONTENT_MIB", 1)
        redaction._rewrite(session, Redactor("word word"))
    monkeypatch.setenv("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "164")
    with refused("A redaction can take"):
        redaction._rewrite(session, Redactor("word word"))
    assert session.load() == entries


def test_an_upload_is_not_parsed_if_it_would_not_fit(small_function):
    def consume(value):
        discarded, content = [], json.dumps(value).encode()
        sessions = SimpleNamespace(
            read_upload=lambda *_: content, discard_upload=lambda *_: discarded.append(True)
        )
        with uploads.consumed(SimpleNamespace(sessions=sessions, scope=None), "id"):
            pass
        return discarded

    assert consume({"csv": '1,\\"[{' * 20_000})
    with refused("An import can take .* JSON values"):
        consume({"entries": [{}] * 20_000})
    with refused("An import can take .* MiB"):
        consume({"text": "x" * MIB})


def test_a_warm_function_drops_the_transcript_that_it_kept_before_large_work(world):
    kept = transcripts.entries_of(session := stored(world, [entry("a")]))
    assert transcripts.entries_of(session) is kept
    backups.back_up(stored(world, []))
    assert transcripts.entries_of(session) is not kept


def test_an_import_of_too_many_entries_is_refused():
    entries = [entry(message={"content": "Hi"}), *[{}] * 100_000]
    with refused("100,000 entries"):
        imports.transcripts_of(Import(session_id=str(uuid.uuid4()), entries=entries))


def test_a_history_too_long_to_send_has_its_newest_turns_and_says_so(monkeypatch):
    monkeypatch.setattr(history, "MAX_SHOWN_BYTES", MIB // 2)
    fields = {"prompt": "Hi", "inline_prompt": True, "started_at": "then", "history_length": 0}
    turns = [turn_record(n, **fields, last_event_id=n) for n in range(1, 101)]
    blank = dict.fromkeys(("message_id", "digest", "run_id", "turn_id"), "")

    def events(_after):
        for turn in turns:
            data = {"text": str(turn.number).ljust(100_000)}
            yield Event(
                id=turn.number, type="message", turn_id=turn.turn_id, created_at="", data=data
            )

    exchanges = [Exchange(turn, MessageRecord(**blank)) for turn in turns]
    with at_most(2 * MIB):
        note, *shown = history.history(None, SimpleNamespace(events=events), exchanges, 100)
    assert "Earlier messages are left out" in note.content
    said = [it.content.strip() for it in shown]
    assert said == [text for number in range(96, 101) for text in ("Hi", str(number))]


def test_an_inherited_history_too_large_to_read_is_named(world, small_function):
    [note] = history.history(
        stored(world, conversation(2 * MIB)), SimpleNamespace(events=lambda _after: []), [], 0
    )
    assert "Earlier messages are left out" in note.content


@given(st.lists(JSON), st.integers(1, 9), st.sampled_from([None, 1]))
def test_an_array_is_read_alike_wherever_its_pieces_end(values, size, indent):
    text = json.dumps(values, indent=indent, ensure_ascii=False).encode()
    found = list(streaming.items(text[at : at + size] for at in range(0, len(text), size)))
    assert [value for value, _ in found] == [json.loads(it) for _, it in found] == values
    again = (streaming.Written([it.encode()]) if len(it) % 2 else value for value, it in found)
    assert json.loads(streaming.array(again).joined(MIB)) == values
    with pytest.raises(ValueError, match="cut off"):
        list(streaming.items([text[:-1]]))


def test_full_collections_wait_while_json_is_held_and_go_on_after_an_error():
    usual = gc.get_threshold()
    with suppress(json.JSONDecodeError), room.holding_json():
        held = gc.get_threshold()
        json.loads("[")
    assert held == (*usual[:2], 2**30)
    assert gc.get_threshold() == usual
