"""The README's deploy steps, with the real CDK CLI and the built bundles, against MiniStack."""

import json
import os
import re
import subprocess
import sys

import boto3
import pytest

from baton import Client
from baton.local.emulator import ministack
from tests.kit.director import call, echo
from tests.kit.isolation import ROOT
from tests.kit.machine import NATIVE
from tests.kit.rig import PATIENCE, eventually


@pytest.mark.skipif(sys.platform != "linux", reason="the bundles hold Linux binaries")
@pytest.mark.timeout(600)
def test_the_deployed_stack_holds_a_conversation(director, model_url, tmp_path, monkeypatch):
    steps = re.findall(r"^npx cdk ([^#\n]+)", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert [step.split() for step in steps] == [["bootstrap"], ["deploy", "--all"]]
    model = {
        "CLAUDE_CODE_USE_BEDROCK": "0",
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "dummy",
        "BATON_SCRATCH_DIR": str(tmp_path / "scratch"),
    }
    flags = [
        *("--no-notices", "--output", tmp_path / "cdk.out", "--require-approval", "never"),
        *("-c", f"architecture={NATIVE.architecture}"),
        *("-c", f"worker_environment={json.dumps(model)}"),
    ]
    with ministack(tmp_path) as emulator:
        aws = {**emulator.environment, "AWS_ENDPOINT_URL_S3": emulator.url}
        for step in steps:
            done = subprocess.run(
                [ROOT / "node_modules/.bin/cdk", *step.split(), *flags],
                cwd=ROOT,
                env={**os.environ, **aws, "CDK_HOME": str(tmp_path / "cdk")},
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr

        # The URL in the outputs is AWS's own. MiniStack serves the same API under a path.
        monkeypatch.setenv("AWS_ENDPOINT_URL_CLOUDFORMATION", emulator.url)
        api_id = re.match(r"https://(\w+)\.execute-api\.", Client.for_stage("dev").url)[1]
        url = f"{emulator.url}/_aws/execute-api/{api_id}/live"
        session = Client(url, aws=boto3.Session()).create_session()
        first = director.plan(call("mcp__baton__count_words", text="one two three"), echo)
        assert session.run(first, timeout=PATIENCE).result == "3 words"
        assert session.run(second := director.plan("again"), timeout=PATIENCE).result == "again"
        assert first in director.saw(second)

        session.delete()
        dynamodb = emulator.client("dynamodb")
        [table] = dynamodb.list_tables()["TableNames"]
        eventually(lambda: dynamodb.scan(TableName=table)["Count"] == 0)
