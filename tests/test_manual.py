"""The manual's examples run as they are written, and its links lead somewhere."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from baton.client import LOCAL_URL
from tests.kit.command import served
from tests.kit.director import call, echo
from tests.kit.isolation import ROOT

PAGES = [ROOT / "README.md", ROOT / "store_adapter/README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def url():
    with served() as running:
        yield running


def test_the_client_examples_run(url):
    def output(example):
        code = example.replace("Client()", f"Client({url!r})")
        return subprocess.check_output([sys.executable, "-c", code], text=True).strip()

    first, second = examples("docs/client.md", "python")[:2]
    assert examples("README.md", "python") == [first]
    assert output(first) == "The tool said: 3 words"
    assert output(second).endswith("3 notes.txt")


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_curl_example_runs(url):
    [example] = examples("docs/api.md", "sh")
    output = subprocess.check_output(["bash", "-ec", example.replace(LOCAL_URL, url)], text=True)
    status, result = map(json.loads, output.splitlines())
    assert status == "completed"
    assert "Hello" in result


def test_the_example_agent_runs(rig, tmp_path):
    [example] = examples("docs/agent.md", "python")
    (tmp_path / "shop.py").write_text(example)
    session = rig.session(agent_module=tmp_path / "shop.py")
    waiting = rig.run(session, call("mcp__shop__refund", order_id="A1"), echo)
    assert session.wait(session.allow(waiting)).result == "Refunded A1."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / path if path else page).read_text()
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert not anchor or anchor in [each.lower().replace(" ", "-") for each in headings]
