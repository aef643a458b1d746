"""What a release stored opens in every later one. Never regenerate version_1.json."""

import pytest

from lambdas.files.store import Files
from lambdas.turns.models import Posting
from lambdas.turns.repository import TurnRepository
from lambdas.turns.transcript.marks import prompt_uuid
from tests.formats.stored import load

ID = "11111111-2222-4333-8444-555555555555"
KEY = {"project_key": "baton", "session_id": ID}
ENTRIES = [
    {"type": "user", "uuid": "u1", "message": {"role": "user", "content": "Où?"}},
    {"type": "custom-title", "customTitle": "Kept"},
    {"type": "assistant", "uuid": "u2", "note": "in S3"},
]

pytestmark = pytest.mark.anyio


@pytest.fixture
def store(world):
    load("version_1", world.dynamodb, world.s3, world.name)
    return world.host(namespace="auth0|abc", project_key="baton")


async def test_transcripts_open_and_go_on(store):
    await store.append(KEY, [ENTRIES[0], {"type": "new"}])
    assert await store.load(KEY) == [*ENTRIES, {"type": "new"}]
    [subpath] = await store.list_subkeys(KEY)
    assert await store.load({**KEY, "subpath": subpath}) == [{"type": "user", "uuid": "s1"}]
    [listed] = (await store.list_recent()).items
    assert listed.summary["custom_title"] == "Kept"


async def test_turns_events_and_files_open(store):
    async with store.open_session(ID) as session:
        repository, files = TurnRepository(session.records), Files(session.records)
        ledger, turn = repository.oldest_unfinished()
        assert (ledger.cost_usd, turn.pending.input) == (0.5, {"command": "ls"})
        assert repository.prompt(turn.turn_id) == "Où?"
        assert repository.accept(Posting("Où?", "again", key="once", digest="d"), limit=5) == (
            turn,
            False,
        )
        assert [e.data["status"] for e in repository.events(0)] == ["queued", "running", "waiting"]
        found = {it.file.path: (files.read(it), it.file.executable) for it in files.scan()}
        assert found == {"run.sh": (b"inline", True), "é/big": (b"attached", False)}


def test_a_turns_prompt_keeps_its_uuid():
    assert prompt_uuid("000001-0123456789ab") == "0ed0da10-6ca2-5b2a-9404-c4b57857565d"
