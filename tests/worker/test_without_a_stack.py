"""The worker's logic and the real CLI, on a store that is a few lists."""

import json
import re
import time
import uuid
from collections import defaultdict
from dataclasses import replace

import pytest
from claude_agent_sdk import ClaudeAgentOptions

from lambdas.authoring import Agent
from lambdas.authoring.permissions import Permissions
from lambdas.turns import changes
from lambdas.turns.layout import new_ledger
from lambdas.turns.models import Event, Failure, Profile, Turn
from lambdas.turns.queue import TurnQueue
from lambdas.turns.reader import Look
from lambdas.worker import invocation
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.cli import kept
from lambdas.worker.files.scratch import Scratch
from lambdas.worker.interfaces import Assignment, Save
from store_adapter import random_id
from tests.kit.director import REPLY_USD, call, delegate, echo

pytestmark = pytest.mark.anyio
TURN_ID = "000001-0123456789ab"
TOOLS = ["Bash", "Read", "Write", "Agent"]


class SharedProcess(Scratch):
    def end_processes(self):
        """A worker ends all of its children. This process has other tests' too."""


class TurnInMemory:
    memory_warnings = listings = ()

    def __init__(self, prompt):
        turn = Turn(
            turn_id=TURN_ID, status="queued", created_at="", events_after=0, correlation_id="c"
        )
        self.queue = TurnQueue(new_ledger(random_id(), Profile()), {}, time.time()).put(turn)
        self.session_id, self._prompt = str(uuid.uuid4()), prompt
        self.transcripts, self.saves, self.over_budget = defaultdict(list), 0, None

    @property
    def turn(self):
        return self.queue.turns[TURN_ID]

    @property
    def history(self):
        return list(self.transcripts[None])

    async def subpaths(self):
        return list(filter(None, self.transcripts))

    async def append(self, entries, subpath=None, can_wait=False):
        self.transcripts[subpath] += entries

    async def flush(self):
        pass

    async def published(self):
        return [
            Event(id=number, type=kind, turn_id=turn_id, created_at=at, data=data)
            for number, (kind, turn_id, at, data) in enumerate(self.queue.events, 1)
        ]

    async def publish(self, events):
        self.queue = self.queue.emit(TURN_ID, *events)

    async def look(self, *, exact=False):
        return Look(self.turn.cancel_requested, self.queue.ledger)

    async def change(self, rule):
        self.queue = rule(self.queue, self.turn)
        return self.turn

    async def start(self, version):
        length = len(self.history)
        return await self.change(
            lambda *both: changes.start(*both, history_length=length, version=version)
        )

    async def prompt(self):
        return self._prompt

    async def check_budget(self, unrecorded_usd):
        return self.over_budget

    async def restore_files(self, ignore, memory, scrub):
        self.memory = memory

    async def save_output(self):
        pass

    async def save_files(self):
        self.saves += 1
        return Save()


@pytest.fixture
def work(model_url, tmp_path):
    env = {"ANTHROPIC_BASE_URL": model_url, "ANTHROPIC_API_KEY": "dummy"}

    async def run(prompt, options=(), over_budget=None, **wishes):
        agent = Agent(ClaudeAgentOptions(tools=TOOLS, env=env, **dict(options)), **wishes)
        store = TurnInMemory(prompt)
        store.over_budget, ledger = over_budget, store.queue.ledger
        ids, deadline = ("acme", store.session_id), time.time() + 120

        async def make_agent(*_):
            return HostedAgent(agent, [], {}, [], Permissions(agent, []))

        scratch = SharedProcess(tmp_path / ledger.workspace_id)
        for directory in (scratch.workspace, scratch.home, scratch.temporary):
            directory.mkdir(parents=True)
        assignment = Assignment(*ids, store.turn, ledger, Profile(), [], deadline)
        await invocation.work(assignment, store, scratch, make_agent)
        await kept.take(None, [])
        return store

    return run


WRITE = call("Write", file_path="a.txt", content="a")


async def test_a_turn_runs_its_tool_saves_the_files_and_records_the_answer(work, director):
    store = await work(director.plan(WRITE, echo))
    assert store.turn.status == "completed"
    assert "a.txt" in store.turn.result
    assert store.saves
    kinds = [event.type for event in await store.published()]
    assert [kind for kind in kinds if "tool" in kind] == ["tool_call", "tool_result"]


async def test_a_gated_call_waits_and_does_not_run(work, director):
    store = await work(director.plan(WRITE, echo), needs_approval={"Write"})
    assert (store.turn.status, store.turn.pending.tool_name) == ("waiting", "Write")
    assert "tool_result" not in [event.type for event in await store.published()]


async def test_a_tenant_over_its_budget_reaches_no_model(work, director):
    prompt = director.plan()
    store = await work(prompt, over_budget=Failure(code="budget_exceeded", message="Spent."))
    assert (store.turn.error.code, director.requests[prompt]) == ("budget_exceeded", [])


async def test_a_session_with_no_user_gets_no_users_memory(work, director):
    store = await work(prompt := director.plan(), memory="user")
    assert store.memory is None
    assert [warning.code for warning in store.turn.warnings] == ["memory_unavailable"]
    assert "MEMORY.md" not in str(director.requests[prompt])


@pytest.mark.parametrize("prompt", ["Be brief.", {"type": "preset", "preset": "claude_code"}])
async def test_sessions_with_a_memory_share_their_cached_prefix(work, director, prompt):
    prompts = [director.plan(), director.plan()]
    for each in prompts:
        await work(each, {"system_prompt": prompt, "model": "claude-sonnet-4-6"}, memory="tenant")
    [first], [second] = (director.requests[each] for each in prompts)
    assert "memory" in json.dumps(first["system"])
    assert (first["tools"], first["system"][1:]) == (second["tools"], second["system"][1:])
    assert second.cached_bytes > 0.75 * second.total_bytes


@pytest.mark.parametrize(
    ("wishes", "ttl", "write_usd"), [({}, "1h", 4e-6), ({"cache_lifetime": "5m"}, None, 2.5e-6)]
)
async def test_a_conversation_is_cached_and_billed_for_its_agents_lifetime(
    work, director, wishes, ttl, write_usd
):
    task = director.plan()
    prompt = director.plan(replace(delegate(task), cache_in_usage=True), "done")
    store = await work(prompt, {"model": "claude-sonnet-5-6"}, **wishes)

    def asked(whose):
        marks = re.findall(r'"cache_control": ({.*?})', json.dumps(director.requests[whose]))
        return {json.loads(it).get("ttl") for it in marks}

    assert (asked(prompt), asked(task)) == ({ttl}, {None})
    assert store.turn.cost_usd == pytest.approx(3 * REPLY_USD + 1000 * (write_usd - 2e-6))
    assert store.turn.unlisted_usd == pytest.approx(0)  # so a recount after a crash agrees


async def test_a_memory_leaves_the_agents_own_settings_and_prompt(work, director):
    own = {"settings": '{"language": "Welsh"}', "extra_args": {"append-system-prompt": "Own."}}
    await work(prompt := director.plan(), own, memory="tenant")
    sent = json.dumps(director.requests[prompt])
    assert all(each in sent for each in ("Welsh", "Own.", "MEMORY.md"))
