"""What the worker leans on in the SDK and its CLI. An upgrade that changes any of it fails here.

The tests of the worker cover the rest end to end: verbatim prompts, settings in the workspace,
spilled output, the size of a prompt and the models that Bedrock is asked for.
"""

import uuid
from dataclasses import replace

import anyio
import pytest
from claude_agent_sdk import ClaudeSDKClient, HookMatcher, InMemorySessionStore, query

from lambdas.turns.entries import blocks
from lambdas.worker import recovery
from tests.kit.director import bash, cli_options
from tests.kit.rig import lines

pytestmark = pytest.mark.anyio

ID = str(uuid.uuid4())
KEY = {"project_key": "p", "session_id": ID}


@pytest.fixture
def store(world):
    return world.host()


@pytest.fixture
def options(model_url, tmp_path, store):
    eager = {"session_store": store, "session_store_flush": "eager", "session_id": ID}
    return cli_options(model_url, tmp_path, **eager)


async def converse(options, prompt, **fields):
    async def opening():
        yield {"type": "user", "message": {"role": "user", "content": prompt}, **fields}

    async with ClaudeSDKClient(options) as client:
        if prompt:
            await client.query(opening())
        return [each async for each in client.receive_response()][-1]


def resuming(options):
    return replace(options, session_id=None, resume=ID)


async def test_the_sdk_does_not_resume_under_the_project_name_that_the_cli_obeys(options):
    """The reason for `project_key`."""
    plain = InMemorySessionStore()
    env = {**options.env, "CLAUDE_CODE_PROJECT_DIR_NAME": "fixed"}
    options = replace(options, session_store=plain, env=env)
    await converse(options, "hello")
    assert await plain.load({"project_key": "fixed", "session_id": ID})
    elsewhere = {**env, "CLAUDE_CONFIG_DIR": env["CLAUDE_CONFIG_DIR"] + "2"}
    with pytest.raises(Exception, match=r"No conversation found|exit code 1"):
        await converse(replace(resuming(options), env=elsewhere), "again")


async def test_a_prompt_keeps_its_uuid_and_an_answer_is_recognisable(director, options, store):
    await converse(options, director.plan("the answer"), uuid=recovery.prompt_uuid("turn"))
    own = recovery.since_prompt(await store.load(KEY), "turn")
    assert recovery.answer_in(own, structured=False) == recovery.Answer("the answer")


async def test_a_deferred_call_is_asked_about_again_on_resume(director, options, store, tmp_path):
    decisions, asked = ["defer", "allow"], []

    async def gate(_event, tool_use_id, _context):
        asked.append(tool_use_id)
        output = {"hookEventName": "PreToolUse", "permissionDecision": decisions.pop(0)}
        return {"hookSpecificOutput": output}

    options = replace(options, hooks={"PreToolUse": [HookMatcher(hooks=[gate])]})
    result = await converse(options, director.plan(bash(f"echo ran >> {tmp_path}/log"), "done"))
    assert (result.subtype, lines(tmp_path / "log")) == ("success", [])
    assert recovery.deferral_in(await store.load(KEY)).call_id == result.deferred_tool_use.id
    assert (await converse(resuming(options), None)).result == "done"
    assert (asked, lines(tmp_path / "log")) == ([result.deferred_tool_use.id] * 2, ["ran"])


async def test_during_the_hook_after_a_tool_its_call_is_mirrored_but_not_its_result(
    director, options, store
):
    kinds = []

    async def look(_event, _tool_use_id, _context):
        while "tool_use" not in kinds:
            await anyio.sleep(0.3)
            kinds[:] = [b["type"] for entry in await store.load(KEY) or [] for b in blocks(entry)]
        return {}

    hooks = {"PostToolUse": [HookMatcher(hooks=[look])]}
    await converse(replace(options, hooks=hooks), director.plan(bash("true"), "done"))
    assert kinds == ["text", "tool_use"]


async def test_cost_counts_on_from_a_total_in_the_transcript(options, store):
    """The reason that the worker hides those entries from it."""
    first = [each async for each in query(prompt="hello", options=options)][-1].total_cost_usd
    assert "cost-state" in [entry["type"] for entry in await store.load(KEY)]
    assert (await converse(resuming(options), "again")).total_cost_usd == pytest.approx(2 * first)
