import itertools
import re
import shutil
import subprocess
import sys
import uuid

import anyio
import boto3
import pytest
import zstandard
from claude_agent_sdk.testing import run_session_store_conformance

from store_adapter import DynamoDBSessionStore, create_resources
from tests.kit.isolation import ROOT
from tests.kit.python import output


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_the_sdk_suite_passes_on_ministack(world, backend):
    names = itertools.count()

    def fresh():
        return world.host(project_key=None, namespace=f"n{next(names)}")

    anyio.run(run_session_store_conformance, fresh, backend=backend)
    assert next(names) > 14


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"])
def test_the_sdk_suite_passes_on_moto(monkeypatch, region):
    from moto import mock_aws

    monkeypatch.delenv("AWS_ENDPOINT_URL")
    names = itertools.count()
    with mock_aws():
        aws = boto3.Session(region_name=region)
        clients = {"dynamodb_client": aws.client("dynamodb"), "s3_client": aws.client("s3")}
        for _ in range(2):
            create_resources("table", "bucket", **clients)

        def fresh():
            return DynamoDBSessionStore("table", "bucket", namespace=f"n{next(names)}", **clients)

        anyio.run(run_session_store_conformance, fresh)
        ttl = clients["dynamodb_client"].describe_time_to_live(TableName="table")
    assert ttl["TimeToLiveDescription"] == {
        "TimeToLiveStatus": "ENABLED",
        "AttributeName": "expires_at",
    }


CONTEXT = "class Context: get_remaining_time_in_millis = lambda: 60_000"


def readme_examples():
    return re.findall(r"```python\n(.*?)```", (ROOT / "store_adapter/README.md").read_text(), re.S)


def test_a_copy_under_another_name_passes_the_suite(world, tmp_path):
    shutil.copytree(ROOT / "store_adapter", tmp_path / "myapp/sessions")
    code = f"""
import anyio, sys, uuid
from claude_agent_sdk.testing import run_session_store_conformance
from myapp.sessions import DynamoDBSessionStore
fresh = lambda: DynamoDBSessionStore("{world.name}", "{world.name}", namespace=uuid.uuid4().hex)
anyio.run(run_session_store_conformance, fresh)
print([name for name in ("store_adapter", "lambdas", "baton") if name in sys.modules])
"""
    command, environment = [sys.executable, "-c", code], world.emulator.environment
    assert subprocess.check_output(command, cwd=tmp_path, env=environment) == b"[]\n"


def test_the_handler_in_the_readme_resumes_in_a_new_process(world, director, model_url, tmp_path):
    [handler, *_] = readme_examples()
    environment = {
        **world.emulator.environment,
        "BATON_TABLE_NAME": world.name,
        "BATON_BUCKET_NAME": world.name,
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "dummy",
    }
    session_id, prompts = str(uuid.uuid4()), [director.plan("one"), director.plan("two")]
    answers = [
        output(f"{handler}\n{CONTEXT}\nprint(handler({event!r}, Context))", environment, tmp_path)
        for event in ({"session_id": session_id, "prompt": prompt} for prompt in prompts)
    ]
    assert answers == ["{'answer': 'one'}\n", "{'answer': 'two'}\n"]
    assert prompts[0] in director.saw(prompts[1])
    with world.host(project_key="my-agent").blocking.get(session_id).leased(60):
        event = {"session_id": session_id, "prompt": "again"}
        call = f"{handler}\n{CONTEXT}\nprint(*handler({event!r}, Context))"
        assert output(call, environment, tmp_path) == "busy_until\n"


def test_the_readme_unpacks_a_cli(tmp_path):
    exec(readme_examples()[1], names := {})
    (tmp_path / "claude.zst").write_bytes(zstandard.compress(b"#!/bin/sh\necho it runs"))
    cli = names["cli_path"](tmp_path / "claude.zst", tmp_path / "claude")
    assert subprocess.check_output([cli]) == b"it runs\n"
