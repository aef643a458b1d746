"""A worker's side of memory, without the CLI."""

import pytest

from lambdas.runtime.stores import store_for
from lambdas.tenants.memories import Memories
from lambdas.turns.models import Profile
from lambdas.worker.stored.memory import Memory
from store_adapter import SessionNotFoundError, random_id
from tests.kit.world import noise
from tests.tenants.kit import Desk

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def opened(tmp_path):
    """Restores a memory for a new session, and gives it and its directory."""

    def open_memory(scope="user", user="ann", agent="notes", desk=None):
        desk, directory = desk or Desk(), tmp_path / random_id()
        profile = Profile(agent=agent, user=user)
        memory = Memory(desk.job(""), profile, directory, desk.handle.records)
        memory.restore(scope, scrub=bytes)
        return memory, directory

    return open_memory


def contents(directory):
    return {path.name: path.read_text() for path in directory.glob("*")}


def codes(memory):
    return [warning.code for warning in memory.warnings]


def test_a_memory_is_one_agents_of_one_user_and_never_expires(here, opened):
    for scope in ("user", "tenant"):
        memory, directory = opened(scope)
        (directory / "MEMORY.md").write_text(scope)
        memory.checkpoint()
    assert contents(opened()[1]) == {"MEMORY.md": "user"}
    assert contents(opened("tenant", user="bob")[1]) == {"MEMORY.md": "tenant"}
    for other in ({"user": "bob"}, {"user": "Ann"}, {"agent": "x"}, {"desk": Desk("acme2")}):
        assert contents(opened(**other)[1]) == {}
    heads = [item for item in here.items() if item["pk"]["S"] == "acme/memory"]
    assert heads
    assert not any("expires_at" in head for head in heads)


def test_when_two_sessions_change_one_file_both_versions_are_kept(opened):
    both = [opened(), opened()]
    for text, (memory, directory) in zip(("first", "second"), both, strict=True):
        (directory / "MEMORY.md").write_text(text)
        memory.checkpoint()
    kept = contents(opened()[1])
    assert (kept.pop("MEMORY.md"), *kept.values()) == ("first", "second")
    assert [codes(memory) for memory, _ in both] == [[], ["memory_conflict"]]


def test_a_memory_past_its_limit_stays_as_it_was_until_it_fits(opened, monkeypatch):
    monkeypatch.setenv("BATON_MAX_MEMORY_MIB", "1")
    memory, directory = opened()
    (directory / "big").write_text("x" * (2**20 + 1))
    memory.checkpoint()
    assert "max_memory_mib" in memory.warnings[0].message
    assert contents(opened()[1]) == {}
    (directory / "big").write_text("less")
    memory.checkpoint()
    assert (memory.warnings, contents(opened()[1])) == ([], {"big": "less"})


def test_a_worker_brings_no_erased_memory_back(here, opened):
    desk = Desk()
    memory, directory = opened(desk=desk)
    memories = Memories(store_for("acme"))
    assert [*store_for("acme").blocking.erase(), *memories.erase(None)] == [1, 1]
    (directory / "late").write_text(noise(100_000))
    memory.checkpoint()
    assert (codes(memory), here.objects()) == (["memory_not_saved"], [])
    with pytest.raises(SessionNotFoundError):
        opened(desk=desk)
    assert memories.find("notes", "ann") is None
