"""Plays one conversation to Baton and to one unbroken CLI, and gives what the model was sent."""

import json
import os
import re
from dataclasses import replace
from itertools import pairwise
from unittest import mock

import anyio
from claude_agent_sdk import ClaudeSDKClient, PermissionResultAllow

from baton.local.model import Reply, scripted_model
from baton.local.model.prefix import blocks_of
from lambdas.authoring.permissions import Permissions
from lambdas.runtime.settings import Models
from lambdas.worker.agent.hosted import HostedAgent
from lambdas.worker.cli import directory
from lambdas.worker.cli.options import safe_options
from lambdas.worker.files.scratch import Scratch
from tests.kit.director import SUMMARY
from tests.kit.rig import PATIENCE
from tests.resuming.agent import with_every_tool

# What is random, or is a time.
_VARYING = re.compile(
    r"/tmp/[\w./-]*?/[0-9a-z]{16,}(?=/(workspace|tmp|plugins)\b)"
    r"|(?<=plans/)[\w-]+|toolu_\w+|\ba[0-9a-f]{16}\b|[0-9a-f-]{36}"
    r"|(?<=cell )\w{8}|duration_ms: \d+|(?<=tool-results/)\w+"
)


# What a new invocation adds, and the words around a skill that is repeated after a compaction.
_BY_DESIGN = re.compile(
    r"^user: Continue from where you left off|This command ran on a new disk"
    r"|# Environment update|Primary working directory: \S+ \(was "
    r"|You loaded these skills earlier|Your shell, and so"
    r"|skills were invoked EARLIER|Do NOT re-execute these skills"
    r"|^system: (Path: plugin:|---$)"
)


class Script:
    """Gives a conversation's replies in order, whoever asks: a subagent's are among them."""

    def __init__(self, turns):
        self._steps = iter([step for turn in turns for step in turn])
        self.requests = []

    def __call__(self, request):
        self.requests.append(request)
        if "create a detailed summary" in json.dumps(request["messages"][-1]):
            return Reply(SUMMARY)
        step = next(self._steps, "The script has ended.")
        reply = step(request) if callable(step) else step
        return Reply(reply) if isinstance(reply, str) else reply


def as_read(request):
    """One line for each thing that the model reads. The CLI's own notes may be in any order."""
    lines = [request["model"], json.dumps(request.get("output_config"))]
    lines += [f"tool: {it['name']}" for it in request.get("tools", [])]
    lines += [f"system: {it['text']}" for it in blocks_of(request, "system")[1:]]
    for message in request["messages"]:
        for block in blocks_of(message):
            parts = blocks_of(block) if block["type"] == "tool_result" else [block]
            for part in parts:
                said = part.get("text") or json.dumps(part.get("input", part["type"]))
                lines += [f"{message['role']}: {it}" for it in said.splitlines() if it]
    lines = [_VARYING.sub("…", it) for it in lines if not _BY_DESIGN.search(it)]
    return sorted(lines, key=lambda it: it if it.startswith("system: ") else "")


def cache_survives(requests):
    """For each request after the first, whether it read all of the one before from the cache."""
    return [later.cached_bytes == earlier.total_bytes for earlier, later in pairwise(requests)]


def by_baton(client, wishes, turns, *, forking):
    """Every call that waits is allowed. Each turn after the first may be in a fork of the last."""
    with scripted_model(script := Script(turns)) as url:
        wishes = {**wishes, "env": {"ANTHROPIC_BASE_URL": url}}
        session = client.create_session(user="ada", metadata=wishes)
        for number in range(len(turns)):
            session = session.fork() if number and forking else session
            turn = session.run(f"Prompt {number}", timeout=PATIENCE)
            while turn.status == "waiting":
                session.allow(turn, answers=answers_to(turn.pending.input))
                turn = session.wait(turn, timeout=PATIENCE)
            assert turn.status == "completed", turn
    return script.requests


def answers_to(given):
    return {it["question"]: "Yes" for it in given["questions"]} if "questions" in given else None


def by_one_cli(wishes, turns, root):
    """With Baton's options, and nothing else of Baton's."""
    agent, scratch, script = with_every_tool(wishes), Scratch(root), Script(turns)
    for each in (scratch.workspace, scratch.home, scratch.temporary):
        each.mkdir(parents=True)

    async def allow(_tool, given, _context):
        answers = answers_to(given)
        return PermissionResultAllow(updated_input=answers and {**given, "answers": answers})

    async def converse(options):
        async with ClaudeSDKClient(options) as client:
            for number in range(len(turns)):
                await client.query(f"Prompt {number}")
                async for _ in client.receive_response():
                    pass

    with scripted_model(script) as url:
        hosted = HostedAgent(agent, [], {}, [], Permissions(agent, []))
        with mock.patch.dict(os.environ, BATON_SANDBOX_FUNCTION="so that it has Bash"):
            options = safe_options(hosted, scratch, memory=False)
        env = options.env | Models().for_cli("anthropic")
        env |= {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}
        env |= directory.environment(scratch, env)
        del env["CLAUDE_CODE_SHELL_PREFIX"]
        anyio.run(converse, replace(options, env=env, can_use_tool=allow))
    return script.requests
