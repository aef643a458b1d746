"""A definition loads, or says what is wrong with it. No gate is lost to a typo."""

import json
import os
import secrets
import sys
from pathlib import Path

import pytest
from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

from lambdas.authoring import Agent, Context, DefinitionError, SecretNotFoundError, current_call
from lambdas.authoring.check import check
from lambdas.authoring.loading import load, load_definition, made
from lambdas.authoring.names import covers, own_tools, require_real
from tests.kit.python import python

pytestmark = pytest.mark.anyio

HEAD = (
    "from claude_agent_sdk import ClaudeAgentOptions\n"
    "from lambdas.authoring import Agent, OAuth, Versions, Workspace\n"
    "options = ClaudeAgentOptions()\n"
)
ODATA = (
    "from claude_agent_sdk import create_sdk_mcp_server, tool\n"
    "server = create_sdk_mcp_server('odata', tools=[tool('find', '', {'$filter': str})(None)])\n"
    "AGENTS = {'a': Agent(ClaudeAgentOptions(mcp_servers={'odata': server}))}"
)
CONTEXT = Context(
    tenant="acme",
    user="ada",
    agent="a",
    metadata={},
    session_id="s",
    turn_id="t",
    workspace=Path("w"),
    memory_dir=Path("m"),
    read_secret={"token": "hush"}.get,
)


@tool("refund", "Refund.", {"amount": float})
async def refund(_arguments):
    return {"content": []}


SHOP = ClaudeAgentOptions(
    tools=["Read"],
    mcp_servers={
        "shop": create_sdk_mcp_server("shop", tools=[refund]),
        "far.away": {"type": "stdio", "command": "false"},
    },
)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def written(source, name=None):
        path = tmp_path / (name or f"m{secrets.token_hex(4)}.py")
        path.parent.mkdir(exist_ok=True)
        path.write_text(HEAD + source)
        return str(path)

    return written


async def verify(needs_approval):
    agent = Agent(SHOP, needs_approval)
    require_real(agent, *await own_tools(SHOP))
    return agent


@pytest.mark.parametrize(
    ("listed", "meant"),
    [
        ("Bash", "Bash"),
        ({"Task"}, "Agent"),
        ({"mcp__shop__*"}, "mcp__shop__refund"),
        ({"mcp__shop"}, "mcp__shop__refund"),
        ({"mcp__*"}, "mcp__shop__refund"),
        ({"mcp__shop__refund": lambda _input: True}, "mcp__shop__refund"),
        ({"mcp__far_away__anything"}, "mcp__far_away__anything"),
    ],
)
async def test_a_gate_covers_what_was_meant_and_no_more(listed, meant):
    [pattern] = (await verify(listed)).gates
    assert covers(pattern, meant)
    assert not covers(pattern, "Read")


@pytest.mark.parametrize(
    ("name", "nearest"),
    [
        ("refund", "mcp__shop__refund"),
        ("mcp__shop__refnud", "mcp__shop__refund"),
        ("mcp__store__refund", "mcp__shop__refund"),
        ("mcp__far.away__send", "mcp__far_away__send"),
        ("bash", "Bash"),
        ("Bash(touch:*)", "Bash"),
    ],
)
async def test_a_gate_that_covers_nothing_is_refused_with_the_nearest_real_name(name, nearest):
    with pytest.raises(DefinitionError, match=f"'{nearest}'"):
        await verify({name})


def test_release_ones_names_define_the_agent_called_default(write):
    agents = load(write("OPTIONS = options\nNEEDS_APPROVAL = {'Bash'}"))
    assert {name: agent.gates for name, agent in agents.items()} == {"default": {"Bash": True}}


def test_a_package_is_found_by_its_directory_and_may_import_from_itself(write, tmp_path):
    write("", "copilot/__init__.py")
    write("NAME = 'support'", "copilot/words.py")
    write("from .words import NAME\nAGENTS = {NAME: Agent(options)}", "copilot/definition.py")
    assert list(load(str(tmp_path / "copilot"))) == list(load("copilot")) == ["support"]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("", "neither AGENTS nor OPTIONS"),
        ("OPTIONS = options", "without NEEDS_APPROVAL"),
        ("AGENTS = {}", "at least one"),
        ("AGENTS = {'a,b': Agent(options)}", "cannot name an agent"),
        ("AGENTS = {'a': options}", "not ClaudeAgentOptions"),
        ("AGENTS = {'a': Agent(options, approvers='operators')}", "'anyone' or 'operator'"),
        ("AGENTS = {'a': Agent(options, cache_lifetime='60m')}", "'5m' or '1h', not '60m'"),
        ("AGENTS = {'a': Agent(options, {'Bash': 'yes'})}", "True or a predicate"),
        ("AGENTS = {'a': Agent(options)}\nNEEDS_APPROVAL = {'Bash'}", "gates nothing"),
        ("AGENTS = {'a': Agent(options, {'Bsah'})}", "The agent 'a'.*'Bash'"),
        ("AGENTS = {'a': Agent(options, workspace=Workspace('.git'))}", "a list of patterns"),
        ("AGENTS = {'a': Agent(options, workspace=Workspace(['!']))}", "not a valid .gitignore"),
        ("AGENTS = {'a': Versions({'v1': Agent(options, {'Bsah'})})}", "'a', version 'v1'.*'Bash'"),
        ("AGENTS = {'a': Versions({'v 1': print})}", "cannot name a version"),
        ("AGENTS = {'a': Versions({'v1': print}, {'v2': 1})}", "'v2', which is not a version"),
        ("AGENTS = {'a': Versions({'v1': print, 'v2': print}, {'v2': 101})}", "more than 100"),
        ("AGENTS = {'a': Versions({'v1': print, 'v2': print}, {'v2': -1})}", "not from 0 to 100"),
        ("AGENTS = {'a': Versions({'v1': print, 'v2': print}, {'v1': 5})}", "gets the rest"),
        ("AGENTS = {'a': print}\nCONNECTIONS = {'a b': OAuth('https://x', '')}", "a connection"),
        (ODATA, r"mcp__odata__find .* its property '\$filter'"),
    ],
)
async def test_a_mistake_is_named(write, source, complaint):
    with pytest.raises(DefinitionError, match=complaint):
        await check(write(source))


async def test_a_factory_may_be_async_and_must_return_an_agent():
    async def factory(context):
        return Agent(ClaudeAgentOptions(system_prompt=context.secret("token")))

    assert (await made(factory, CONTEXT)).options.system_prompt == "hush"
    with pytest.raises(DefinitionError, match="not NoneType"):
        await made(lambda _context: None, CONTEXT)
    with pytest.raises(SecretNotFoundError, match="'other'"):
        await made(lambda context: context.secret("other"), CONTEXT)


def test_the_digest_follows_the_definitions_files_and_nothing_else(write, tmp_path):
    def digest():
        return load_definition(str(tmp_path / "digested")).digest

    write("AGENTS = {'a': print}", "digested/definition.py")
    write("", "digested/__init__.py")
    before = digest()
    write("", "digested/.hidden")
    assert digest() == before
    write("", "digested/SKILL.md")
    assert digest() != before


def test_there_is_no_current_call_outside_a_tool():
    with pytest.raises(RuntimeError, match="only inside a tool"):
        current_call()


def test_the_command_prints_only_the_names_or_fails_with_the_traceback(write):
    def run(source):
        return python("-m", "lambdas.authoring.check", write(source), env=os.environ)

    good = run("print('noise')\nAGENTS = {'b': lambda context: None, 'a': Agent(options)}")
    assert (good.returncode, json.loads(good.stdout)) == (0, ["b", "a"])
    bad = run("1 / 0")
    assert (bad.returncode, bad.stdout) == (1, "")
    assert "line 4, in <module>" in bad.stderr.splitlines()[1]
