"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import os
import re
import shutil
import subprocess

import pytest

from baton.client import LOCAL_URL
from baton.local.options import Options
from baton.local.stack import local_stack
from baton.testing import deployed
from tests.kit import python
from tests.kit.director import call, echo
from tests.kit.isolation import ROOT

COPILOT = ROOT / "examples/support_copilot"
READMES = [folder / "README.md" for folder in (ROOT, ROOT / "store_adapter", COPILOT)]
PAGES = [*READMES, *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def url():
    """As `baton serve` starts it, with no options."""
    with local_stack(Options()) as stack:
        yield stack.url


def test_the_client_examples_run(url):
    def output(example):
        return python.output(example.replace("Client(", f"Client({url!r}, "), os.environ).strip()

    first, second, awaited, with_a_tool = examples("docs/client.md", "python")
    assert examples("README.md", "python") == [first]
    assert output(first) == "The tool said: 3 words"
    assert output(second).endswith("3 notes.txt")
    assert '"Hello"' in output(awaited)
    assert '"Where am I?"' in output(with_a_tool)
    [scheduled] = examples("docs/schedules.md", "python")
    assert '"Say good morning."' in output(scheduled)


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_curl_example_runs(url):
    [example] = examples("docs/api.md", "sh")
    output = subprocess.check_output(["bash", "-ec", example.replace(LOCAL_URL, url)], text=True)
    status, result = map(json.loads, output.splitlines())
    assert status == "completed"
    assert "Hello" in result


def test_the_example_agent_runs(rig, tmp_path):
    example, _ = examples("docs/agent.md", "python")
    (tmp_path / "shop.py").write_text(example)
    session = rig.session(agent_module=tmp_path / "shop.py")
    waiting = rig.run(session, call("mcp__shop__refund", order_id="A1"), echo)
    assert session.wait(session.allow(waiting)).result == "Refunded A1."


def test_a_system_prompt_is_kept_unless_it_says_otherwise(tmp_path):
    _, example = examples("docs/agent.md", "python")
    (tmp_path / "plans.py").write_text(example)
    with deployed(tmp_path / "plans.py") as stack:
        stack.model.on("Hello", "Hello.")
        for agent, plan in {"kept": "free", "current": "gold"}.items():
            session = stack.session(agent=agent, metadata={"plan": "free"})
            session.run("Hello")
            session.set_metadata({"plan": "gold"})
            assert session.run("Hello").result == "Hello."
            assert f"on the {plan} plan" in json.dumps(stack.model.requests[-1]["system"])


def test_what_is_quoted_from_the_support_copilot_is_in_it():
    source = {line for path in COPILOT.rglob("*.py") for line in path.read_text().splitlines()}
    quoted = {line for each in examples("docs/agent.md", "py") for line in each.splitlines()}
    assert {line.strip() for line in quoted - source} == {"..."}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [each.lower().replace(" ", "-") for each in headings]
