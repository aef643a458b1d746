import uuid

import pytest
from claude_agent_sdk import list_sessions_from_store

from store_adapter import InvalidInputError
from tests.kit.world import entry

pytestmark = pytest.mark.anyio


@pytest.fixture
async def ids(world):
    store, created = world.host(), [str(uuid.uuid4()) for _ in range(200)]
    for session_id in created:
        world.now += 1
        await store.append({"project_key": "p", "session_id": session_id}, [entry(customTitle="t")])
    world.faults.calls.clear()
    return created


async def test_the_sdk_lists_200_sessions_in_two_requests(world, ids):
    listed = await list_sessions_from_store(world.host())
    assert [each.session_id for each in listed] == ids[::-1]
    assert world.faults.calls == ["Query", "Query"]


async def test_pages_go_newest_first_at_two_requests_each(world, ids):
    store = world.host()
    world.now += 1
    async with store.open_session(ids[0]):
        pass
    await store.delete({"project_key": "p", "session_id": ids[5]})
    world.faults.calls.clear()
    pages = [await store.list_recent(limit=80)]
    assert world.faults.calls == ["Query", "BatchGetItem"]
    world.faults.script(None, "unprocessed", "throttle")
    while pages[-1].cursor:
        pages.append(await store.list_recent(limit=80, cursor=pages[-1].cursor))
    expected = [ids[0], *(each for each in ids[:0:-1] if each != ids[5])]
    assert [info.session_id for page in pages for info in page.items] == expected
    with pytest.raises(InvalidInputError, match="cursor"):
        await store.list_recent(cursor="acme2/p")
