import os
import shutil

import httpx
import pytest

from baton import Client
from tests.kit.command import baton, served
from tests.kit.director import bash, echo
from tests.kit.isolation import ROOT


def test_a_restart_keeps_sessions_and_picks_up_edits_to_the_agent(director, model_url, tmp_path):
    shutil.copytree(ROOT / "lambdas", tmp_path / "lambdas")
    arguments = "--data-dir", "data", "--model-url", model_url, "--allow-tool", "Bash"
    # Were any of these to leak in, the worker would fail or its shell would show them.
    outside = {"ANTHROPIC_AUTH_TOKEN": "leak", "AWS_PROFILE": "leak", "CLAUDE_CODE_USE_VERTEX": "1"}
    with served(*arguments, cwd=tmp_path, env=os.environ | outside) as url:
        assert httpx.get(f"{url}/health").status_code == 200
        session = Client(url).create_session()
        first = director.plan(bash("seq 20000 > numbers; env"), echo)
        assert "leak" not in session.run(first).result
        assert "Another local stack" in baton("serve", *arguments, cwd=tmp_path).stderr

    definition = tmp_path / "lambdas/agent/definition.py"
    definition.write_text(definition.read_text().replace("careful writing", "swashbuckling"))
    with served(*arguments, cwd=tmp_path) as url:
        client = Client(url)
        later = director.plan(bash("tail -1 numbers"), echo)
        assert client.session(session.id).run(later).result == "20000"
        assert first in director.saw(later)
        client.create_session().run(fresh := director.plan())
        assert "swashbuckling" in str(director.requests[fresh][0]["system"])


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--set", "max_atempts=1"], "'max_atempts' is not a setting"),
        (["--worker-timeout", "1"], "worker_timeout_seconds"),
        (["--real-model"], "needs ANTHROPIC_API_KEY"),
    ],
)
def test_a_bad_option_is_named(arguments, advice):
    [line] = baton("serve", *arguments).stderr.splitlines()
    assert advice in line
