"""A worker's side of memory, without the CLI."""

import json

import pytest
from claude_agent_sdk import ClaudeAgentOptions, query

from lambdas.authoring import Context
from lambdas.runtime.stores import store_for
from lambdas.tenants.memories import Memories
from lambdas.worker.files.memory import Memory
from store_adapter import SessionNotFoundError, random_id
from tests.kit.director import cli_options
from tests.kit.world import noise
from tests.tenants.kit import Desk

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture
def opened(tmp_path):
    """Restores a memory for a new session, and gives it and its directory."""

    def open_memory(scope="user", user="ann", agent="notes", desk=None):
        desk, directory = desk or Desk(), tmp_path / random_id()
        ids = {"tenant": desk.tenant, "session_id": desk.id, "turn_id": ""}
        paths = {"workspace": tmp_path, "memory_dir": directory}
        context = Context(user=user, agent=agent, metadata={}, **ids, **paths)
        memory = Memory(desk.job(""), context, scope, desk.handle.records, scrub=bytes)
        memory.restore()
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


def test_a_session_with_no_user_gets_no_users_memory(opened):
    memory, directory = opened(user=None)
    options = ClaudeAgentOptions()
    assert (memory.options(options), directory.exists()) == (options, False)
    assert codes(memory) == ["memory_unavailable"]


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


@pytest.mark.anyio
@pytest.mark.parametrize(
    "system_prompt", ["Be brief.", {"type": "preset", "preset": "claude_code"}]
)
async def test_sessions_with_a_memory_share_their_cached_prefix(
    opened, director, model_url, system_prompt
):
    requests = []
    for user in ("ann", "bob"):
        memory, directory = opened(user=user)
        options = cli_options(model_url, directory.with_name(user), system_prompt=system_prompt)
        async for _ in query(prompt=(prompt := director.plan()), options=memory.options(options)):
            pass
        requests += director.requests[prompt]
    first, second = requests
    assert "memory" in json.dumps(first["system"])
    assert (first["tools"], first["system"][1:]) == (second["tools"], second["system"][1:])
    assert second.cached_bytes > 0.75 * second.total_bytes


def test_the_agents_own_settings_and_prompt_are_kept(opened):
    memory, directory = opened()
    arguments = {"append-system-prompt": "Own."}
    options = memory.options(
        ClaudeAgentOptions(settings='{"language": "cy"}', extra_args=arguments)
    )
    settings = json.loads(options.settings)
    assert (settings["language"], settings["autoMemoryDirectory"]) == ("cy", str(directory))
    assert options.extra_args["append-system-prompt"].startswith("Own.")
