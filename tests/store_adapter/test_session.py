"""One writer."""

import uuid
from datetime import timedelta
from operator import length_hint
from pathlib import Path

import anyio
import pytest
from claude_agent_sdk import ClaudeAgentOptions, rename_session_via_store

from store_adapter import (
    ConfigurationError,
    Delete,
    DynamoDBSessionStore,
    InvalidInputError,
    LeaseLostError,
    Put,
    RecordConflictError,
    SessionBusyError,
    SessionNotFoundError,
    UnsavedTranscriptError,
)
from tests.kit.rig import eventually
from tests.kit.world import DAY, entry

pytestmark = pytest.mark.anyio
ID = str(uuid.uuid4())
KEY = {"project_key": "whatever-the-sdk-says", "session_id": ID}


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


async def test_a_held_session_is_busy_until_it_is_released(world):
    async with world.host().open_session(ID) as first:
        with pytest.raises(SessionBusyError) as busy:
            await world.host().open_session(ID).__aenter__()
        assert busy.value.token == first.token
    async with world.host().open_session(ID) as second:
        assert second.token != first.token


async def take_over(world, session):
    async with world.host().open_session(ID, take_over=session.token):
        pass


async def outsleep(world, _session):
    world.now += 16 * 60


async def delete(world, _session):
    await world.host().delete(KEY)


async def delete_and_re_create(world, session):
    await delete(world, session)
    await world.host().append(KEY, [entry("new life")])


async def expire(world, _session):
    world.now += 31 * DAY


@pytest.mark.parametrize("mishap", [take_over, outsleep, delete, delete_and_re_create, expire])
async def test_a_superseded_holder_cannot_write(world, mishap):
    opened = world.host().open_session(ID)
    session = await opened.__aenter__()
    await session.store.append(KEY, [entry("before")])
    await session.flush()
    await mishap(world, session)
    before = world.items()
    with pytest.raises(LeaseLostError):
        session.records.commit(Put("note", "late"))
    await session.store.append({**KEY, "subpath": "subagents/agent-1"}, [entry("late")])
    await session.store.append(KEY, [entry("late")])
    with pytest.raises(LeaseLostError):
        await opened.__aexit__(None, None, None)
    assert [{**item, "lease_until": 0} for item in world.items()] == [
        {**item, "lease_until": 0} for item in before
    ]


async def test_lost_replies_neither_strand_nor_lose_a_lease(world):
    world.faults.script(None, None, None, "lost_reply")
    async with world.host().open_session(ID):
        world.faults.script("lost_reply")
    world.faults.script("lost_reply")
    async with world.host().open_session(ID, create=False) as session:
        world.faults.script("lost_reply")
        revision = session.records.commit(Put("note", 1, expect=None))
        assert session.records.get("note").revision == revision


async def test_an_unknown_session_is_created_only_on_request(world):
    with pytest.raises(SessionNotFoundError):
        await world.host().open_session(ID, create=False).__aenter__()
    assert world.items() == []


async def test_batches_from_an_outage_go_ahead_of_later_ones(world):
    async with world.host().open_session(ID) as session:
        first = iter(["lost_reply"])
        world.faults.choose = lambda _: next(first, "down")
        await session.store.append(KEY, [entry(n=1)])
        await anyio.to_thread.run_sync(eventually, lambda: not length_hint(first))
        await session.store.append(KEY, [entry(n=2)])
        world.faults.script()
        await session.store.append(KEY, [entry(n=3)])
    assert await world.host().load(KEY) == [entry(n=1), entry(n=2), entry(n=3)]


async def test_a_batch_that_can_never_be_stored_holds_back_the_rest(world):
    opened = world.host().open_session(ID)
    session = await opened.__aenter__()
    for each in (entry("a"), entry("b", data=b"bytes"), entry("c")):
        await session.store.append(KEY, [each])
    with pytest.raises(UnsavedTranscriptError, match="last 2 entries"):
        await opened.__aexit__(None, None, None)
    async with world.host().open_session(ID) as again:
        assert again.history == [entry("a")]


async def test_a_rename_needs_no_lease_and_the_holder_does_not_undo_it(world):
    await rename_session_via_store(world.host(), ID, "old")
    async with world.host().open_session(ID) as session:
        await session.store.append(KEY, [entry("a")])
        await session.flush()
        await rename_session_via_store(world.host(), ID, "new")
        await session.store.append(
            KEY, [entry("b"), {"type": "custom-title", "customTitle": "old"}]
        )
    [summary] = await world.host().list_session_summaries("p")
    assert summary["data"]["custom_title"] == "new"
    assert [e["type"] for e in await world.host().load(KEY)] == ["custom-title", "user"] * 2


async def test_options_resume_only_once_a_message_is_stored(world):
    await rename_session_via_store(world.host(), ID, "titled, but empty")
    async with world.host().open_session(ID) as session:
        first = session.options(ClaudeAgentOptions(env={"MINE": "kept"}))
        await session.store.append(KEY, [entry("a")])
        second = session.options()
    assert (first.session_id, first.resume, second.session_id, second.resume) == (
        ID,
        None,
        None,
        ID,
    )
    assert (first.session_store, first.session_store_flush) == (session.store, "eager")
    assert (first.env["MINE"], first.env["CLAUDE_CODE_PROJECT_DIR_NAME"]) == ("kept", "p")
    assert first.env["CLAUDE_CONFIG_DIR"] != second.env["CLAUDE_CONFIG_DIR"]
    assert not Path(first.env["CLAUDE_CONFIG_DIR"]).exists()


async def test_what_would_write_outside_the_lease_is_refused(world):
    async with world.host().open_session(ID) as session:
        for name in ("continue_conversation", "fork_session", "resume"):
            with pytest.raises(InvalidInputError, match=name):
                session.options(ClaudeAgentOptions(**{name: "other"}))
        with pytest.raises(InvalidInputError, match="plain store"):
            await session.store.append({**KEY, "session_id": "other"}, [entry()])
    with pytest.raises(InvalidInputError, match="project_key"):
        await world.host(project_key=None).open_session(ID).__aenter__()
    with pytest.raises(InvalidInputError, match="positive"):
        await world.host().open_session(ID, timedelta()).__aenter__()


async def test_records_commit_together_or_not_at_all(world):
    async with world.host().open_session(ID) as session:
        records = session.records
        first = records.commit(Put("a/1", [1]), Put("a/2", [2]), Put("b", [3]))
        with pytest.raises(RecordConflictError):
            records.commit(Delete("a/1"), Put("b", [4], expect=None))
        records.commit(Delete("a/2", expect=first))
        assert [(r.name, r.value) for r in records.scan("")] == [("a/1", [1]), ("b", [3])]


async def test_appends_that_queue_together_are_one_request(world):
    async with world.host().open_session(ID) as session:
        world.faults.calls.clear()
        for n in range(5):
            await session.store.append(KEY, [{"type": "mode", "n": n}])
        await session.flush()
        assert world.faults.calls == ["TransactWriteItems"]
    assert await world.host().load(KEY) == [{"type": "mode", "n": n} for n in range(5)]


async def test_a_warm_store_reads_only_the_history_that_it_lacks(world):
    warm = world.host()
    async with warm.open_session(ID) as session:
        await session.store.append(KEY, [entry("own")])
    world.faults.calls.clear()
    async with warm.open_session(ID) as session:
        session.history[0]["changed by the caller"] = True
    assert "Query" not in world.faults.calls
    await world.host().append(KEY, [entry("theirs")])
    world.remove(world.items("c/main/")[0])  # it would be missed if it were read again
    assert await warm.load(KEY) == [entry("own"), entry("theirs")]


async def test_an_amendment_skips_the_head_until_someone_else_has_written(world):
    opened = world.host().open_session(ID)
    session = await opened.__aenter__()
    revision = session.records.amend(Put("live", 1, expect=None))
    world.faults.calls.clear()
    revision = session.records.amend(Put("live", 2, expect=revision))
    assert world.faults.calls == ["PutItem"]
    async with world.host().open_session(ID, take_over=session.token) as successor:
        newer = successor.records.amend(Put("live", 3, expect=revision))
    for seen in (revision, newer):
        with pytest.raises(LeaseLostError):
            session.records.amend(Put("live", "late", expect=seen))
    assert session.records.get("live").value == 3


async def test_a_holder_that_slept_through_its_lease_cannot_amend(world):
    session = await (opened := world.host().open_session(ID)).__aenter__()
    revision = session.records.amend(Put("live", 1, expect=None))
    await outsleep(world, session)
    with pytest.raises(LeaseLostError):
        session.records.amend(Put("live", 2, expect=revision))
    with pytest.raises(LeaseLostError):
        await opened.__aexit__(None, None, None)


async def test_a_refused_id_leaves_no_session_behind(world):
    with pytest.raises(InvalidInputError, match="UUID"):
        async with world.host().open_session("chat-1") as session:
            session.options()
    assert world.items() == []


async def test_a_missing_bucket_is_named_before_the_first_turn(world):
    store = DynamoDBSessionStore(world.name, "misspelt", project_key="p", **world.clients)
    with pytest.raises(ConfigurationError, match="misspelt"):
        await store.open_session(ID).__aenter__()
    assert world.items() == []
