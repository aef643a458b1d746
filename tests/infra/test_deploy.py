"""A project of one's own, from an installed wheel to turns on MiniStack, by the real CDK CLI."""

import json
import re
import sys
from pathlib import Path

import boto3
import psutil
import pytest

from baton import Client
from baton.local.emulator import ministack
from store_adapter import __version__
from tests.kit.clock import schedule_soon
from tests.kit.command import invoke
from tests.kit.director import bash, call, echo
from tests.kit.installing import Virtualenv, assert_same_files, repository, wheel
from tests.kit.isolation import ROOT
from tests.kit.machine import NATIVE
from tests.kit.projects import share_bundles
from tests.kit.receiver import Rule, receiving
from tests.kit.rig import PATIENCE, eventually

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the bundles hold Linux binaries"),
    pytest.mark.timeout(600),
    pytest.mark.slow,
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return wheel(ROOT, tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="module")
def venv(built, tmp_path_factory):
    """With no CDK, until the project deploys."""
    made = Virtualenv(tmp_path_factory.mktemp("outside"))
    made.install(f"baton-agents[local] @ {built.as_uri()}")
    made.borrow_bytecode()
    return made


@pytest.fixture(scope="module")
def shop(venv):
    venv.run("baton", "init", "shop", cwd=venv.directory)
    return venv.directory / "shop"


def test_the_demo_runs_from_an_installed_package(venv):
    _, after = venv.run("baton", "demo", cwd=venv.directory).split("is gone, and so is its disk")
    assert "any invocation can resume any session" in after
    assert "6 words" in after


def test_a_new_project_is_small_and_passes_its_test(venv, shop, built):
    texts = [it.read_text() for it in shop.rglob("*") if it.is_file()]
    assert sum(len(it.splitlines()) for it in texts) < 300
    assert f"[local,deploy] @ {built.as_uri()}\n" in (shop / "requirements.txt").read_text()
    before = venv.files()
    assert "1 passed" in venv.run("pytest", cwd=shop)
    assert venv.files() == before


@pytest.fixture(scope="module")
def ready(venv, shop, built):
    """The project, with an edit that shows whose agent is deployed."""
    venv.install(f"baton-agents[deploy] @ {built.as_uri()}")
    venv.borrow_bytecode()
    share_bundles(shop)
    for name, old, new in (
        ("agent/definition.py", "{count} words", "{count} words, says the shop"),
        ("app.py", "settings={}", f"settings={{'architecture': {NATIVE.architecture!r}}}"),
    ):
        (shop / name).write_text((shop / name).read_text().replace(old, new))
    return shop


def deploy(emulator, venv, project, **context):
    for page in (project / "README.md", ROOT / "README.md", ROOT / "docs/tutorial.md"):
        steps = re.findall(r"^npx cdk ([^#\n]+)", page.read_text(), re.MULTILINE)
        assert [step.split() for step in steps] == [["bootstrap"], ["deploy", "--all"]]
    settings = [part for name, value in context.items() for part in ("-c", f"{name}={value}")]
    aws = {**emulator.environment, "AWS_ENDPOINT_URL_S3": emulator.url}
    aws["CDK_HOME"], before = str(venv.directory / "cdk"), venv.files()
    # Each step would run the app. The second takes what the first has synthesized.
    for step, flags in zip(steps, (settings, ["--app", "cdk.out"]), strict=True):
        cdk = ROOT / "node_modules/.bin/cdk", *step.split(), *flags
        venv.run(*cdk, "--no-notices", "--require-approval", "never", cwd=project, env=aws)
        without_dns_firewall(project / "cdk.out/Baton-dev-Service.template.json")
    assert venv.files() == before


def without_dns_firewall(path):
    """MiniStack refuses a template that has it. test_sandbox.py reads the real one."""
    template = json.loads(path.read_text())
    kept = {
        name: it
        for name, it in template["Resources"].items()
        if "Route53Resolver" not in it["Type"]
    }
    for resource in (it for it in kept.values() if "DependsOn" in it):
        resource["DependsOn"] = [it for it in resource["DependsOn"] if it in kept]
    path.write_text(json.dumps({**template, "Resources": kept}))


@pytest.fixture
def _no_cli_is_left(tmp_path, model_url):
    """MiniStack ends a function, but not the CLI that it has kept."""
    yield
    for process in psutil.process_iter(["exe"]):
        if Path(process.info["exe"] or "").is_relative_to(tmp_path):
            process.kill()


@pytest.mark.usefixtures("_no_cli_is_left")
def test_the_deployed_stack_converses_notifies_and_keeps_a_schedule(
    venv, ready, director, model_url, tmp_path, monkeypatch
):
    model = {
        "CLAUDE_CODE_USE_BEDROCK": "0",
        "ANTHROPIC_BASE_URL": model_url,
        "ANTHROPIC_API_KEY": "dummy",
        "BATON_SCRATCH_DIR": str(tmp_path / "scratch"),
        "BATON_SANDBOX_SHARES_DISK": "true",  # MiniStack runs every function on this machine's
    }
    with ministack(tmp_path) as emulator, receiving() as receiver:
        deploy(
            emulator, venv, ready, worker_environment=json.dumps(model), webhook_url=receiver.url
        )
        rule = Rule(emulator)
        # The URL in the outputs is AWS's own. MiniStack serves the same API under a path.
        monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
        deployed = Client.for_stage("dev")
        assert deployed.stage.outputs["Version"] == __version__
        api_id = re.match(r"https://(\w+)\.execute-api\.", deployed.url)[1]
        client = Client(f"{emulator.url}/_aws/execute-api/{api_id}/live", aws=boto3.Session())
        session = client.create_session()
        schedule = schedule_soon(client, director.plan("by the clock"))

        first = director.plan(call("mcp__baton__count_words", text="one two three"), echo)
        assert session.run(first, timeout=PATIENCE).result == "3 words, says the shop"
        assert session.run(second := director.plan("again"), timeout=PATIENCE).result == "again"
        assert first in director.saw(second)
        waiting = session.run(director.plan(bash("echo ${ANTHROPIC_API_KEY-no key} > out"), "done"))
        session.wait(session.allow(waiting), timeout=PATIENCE)
        assert session.get_file("out") == b"no key\n"

        run = eventually(lambda: client.schedule(schedule.schedule_id).last_run)
        scheduled = client.session(run.session_id)
        assert scheduled.wait(run.turn_id, timeout=PATIENCE).result == "by the clock"

        secret = deployed.stage.outputs["WebhookSecret"]
        key = emulator.client("secretsmanager").get_secret_value(SecretId=secret)["SecretString"]
        assert re.fullmatch(r"whsec_[A-Za-z0-9]{44}", key)
        post = eventually(lambda: receiver.posts(scheduled.id, key))[0]
        assert (post["type"], post["data"]["turn_id"]) == ("turn.completed", run.turn_id)
        event = eventually(lambda: rule.events(scheduled.id))[0]
        assert (event["detail"]["id"], event["detail"]["stage"]) == (post["id"], "dev")

        dead_letter = {**post, "id": "msg_replayed"}
        emulator.client("sqs").send_message(
            QueueUrl=deployed.stage.outputs["WebhookDeadLettersUrl"],
            MessageBody=json.dumps(dead_letter),
        )
        assert invoke("replay-webhooks", "--stage", "dev").stdout == "Queued 1 webhook again.\n"
        eventually(lambda: dead_letter in receiver.posts(scheduled.id, key))

        session.delete()
        client.erase("default")
        dynamodb = emulator.client("dynamodb")
        [table] = dynamodb.list_tables()["TableNames"]

        def partitions():
            return {item["pk"]["S"] for item in dynamodb.scan(TableName=table)["Items"]}

        eventually(lambda: partitions() == {"default/#usage", "#tenants", "#audit/default"})
        assert "erasure" in {it.action for it in client.audit()}


def test_the_same_project_synthesizes_from_a_git_url(ready, built, tmp_path):
    url, commit = repository(tmp_path / "repository")
    (other := Virtualenv(tmp_path)).install(f"baton-agents[deploy] @ {url}")
    other.borrow_bytecode()
    assert_same_files(built, other.site)
    other.run("baton", "init", "pinned", cwd=tmp_path)
    assert f" @ {url}@{commit}\n" in (tmp_path / "pinned/requirements.txt").read_text()

    context = json.loads((ready / "cdk.json").read_text())["context"]
    context["aws:cdk:disable-asset-staging"] = True
    cli = {"CDK_CONTEXT_JSON": json.dumps(context), "CDK_OUTDIR": str(tmp_path / "out")}
    other.run("python3", "app.py", cwd=ready, env=cli)
    data, service = (
        json.loads((tmp_path / f"out/Baton-dev-{it}.template.json").read_text())["Resources"]
        for it in ("Data", "Service")
    )
    assert {"StorageTable", "StorageBucket"} <= data.keys()
    assert '"BATON_AGENT_MODULE": "agent.definition"' in json.dumps(service)
