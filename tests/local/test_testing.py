"""`baton.testing`, as a team's own test suite uses it."""

import subprocess
import sys

import pytest

from baton.testing import Model, call, echo
from tests.kit.isolation import ROOT
from tests.kit.manual import example

SHOP = """
import os
from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool

@tool("refund", "Refund an order.", {"order_id": str})
async def refund(arguments):
    said = f"{os.environ.get('VERB', 'Refunded')} {arguments['order_id']}."
    return {"content": [{"type": "text", "text": said}]}

OPTIONS = ClaudeAgentOptions(mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[refund])})
NEEDS_APPROVAL = {"mcp__shop__refund"}
"""
MORE = """
def test_a_crash_and_a_variable(baton):
    shop = baton("shop.py", env={"VERB": "Repaid"}, max_attempts=2)
    crashes = [shop.kill_workers]

    def crash_once(request):
        if crashes:
            crashes.pop()()
        return call("mcp__shop__refund", order_id="B2")

    session = shop.session(tenant="acme")
    turn = session.run(shop.model.on("Go", crash_once, echo))
    turn = session.wait(session.allow(turn))
    assert (turn.result, turn.failed_attempts) == ("Repaid B2.", 1)

    assert session.run("Unforeseen").status == "failed"
"""


@pytest.mark.slow
def test_the_manuals_test_passes_and_a_prompt_with_no_script_is_an_error(tmp_path):
    test = example("docs/testing.md", "def test_a_refund")
    assert len(test.splitlines()) <= 15
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "test_shop.py").write_text(test + MORE)
    options = ["--disable-plugin-autoload", "-p", "baton.testing.plugin", "-q"]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2 passed, 1 error" in done.stdout, done.stdout
    assert "ERROR at teardown of test_a_crash_and_a_variable" in done.stdout
    assert "The last prompt was 'Unforeseen'" in done.stdout


def test_the_plugin_imports_nothing_until_it_is_used():
    probe = "import sys, baton.testing.plugin; print(*{n.partition('.')[0] for n in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", probe], cwd=ROOT, text=True).split()
    assert not {"boto3", "claude_agent_sdk", "httpx", "lambdas", "pydantic"} & set(loaded)


def asked(*messages):
    roles = ("user", "assistant")
    return {"messages": [{"role": roles[n % 2], "content": it} for n, it in enumerate(messages)]}


@pytest.mark.parametrize(
    ("messages", "answer"),
    [
        (["Please Refund A1 now"], ""),
        (["Refund A1", "", [{"type": "tool_result", "content": "paid"}]], "paid"),
        (["Refund A1", "No response requested.", "Go on"], ""),
        (["Refund A12"], "the longer match"),
        (["Refund A12\nHello"], "the later match"),
        (
            ["Refund A12", "done", "Hello<system-reminder>Refund A1</system-reminder>"],
            "the later match",
        ),
    ],
)
def test_the_model_finds_its_place_from_the_request_alone(messages, answer):
    model = Model()
    model.on("Refund A1", call("refund", tool="hammer"), echo)
    model.on("Refund A12", "the longer match")
    model.on("Hello", "the later match")
    assert model(asked(*messages)).text == answer
    assert model.failures == []


@pytest.mark.parametrize(
    ("prompt", "cause"), [("Unknown", "no script for"), ("Odd", "not NoneType"), ("Fail", "mine")]
)
def test_a_mistake_in_a_script_is_kept_for_the_test(prompt, cause):
    model = Model()
    model.on("Odd", lambda _request: None)
    model.on("Fail", lambda _request: pytest.fail("mine"))
    assert model(asked(prompt)).status == 400
    assert cause in str(model.failures[0])
