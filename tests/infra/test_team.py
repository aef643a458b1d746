"""A team changes its agent's package, app.py and cdk.json, and nothing else."""

import shutil
import sys
import types

import pytest

from infra import bundling
from infra.errors import BundleError, ProjectError, SettingsError
from infra.project import Project
from infra.settings import Settings, chosen
from tests.infra.conftest import Synthesized, settings_in
from tests.infra.iam import listed, statements
from tests.infra.test_libraries import WHEEL, release
from tests.kit.projects import RELEASE_3_CONTEXT, SAMPLE, clone, share_bundles

DEFINITION = """
import os

from claude_agent_sdk import ClaudeAgentOptions
from cowsay import WRITER

from lambdas.authoring import Agent, OAuth

TABLE = os.environ["ORDERS_TABLE"]
AGENTS = {
    "support": Agent(ClaudeAgentOptions(tools=["Read"])),
    WRITER: Agent(ClaudeAgentOptions(tools=["Bash"], allowed_tools=["Bash"])),
}
CONNECTIONS = {"github": OAuth("https://github.example.com/token", "id")}
"""


@pytest.fixture(scope="module")
def cloned(tmp_path_factory):
    root = clone(tmp_path_factory.mktemp("clone"))
    share_bundles(root)
    release(root, "WRITER = 'stale'")
    (root / "lambdas/agent/requirements.txt").write_text(f"./wheels/{WHEEL}\n")
    return root


@pytest.fixture
def agent(cloned, monkeypatch):
    """The agent's folder in a clone of release 3, with one library of the team's."""
    monkeypatch.chdir(cloned)
    monkeypatch.setattr("infra.bundling.sources.BATON", cloned)
    return cloned / "lambdas/agent"


def test_a_clone_lives_in_an_app_with_keys_stacks_and_libraries_of_its_own(agent, cloned, new_app):
    from aws_cdk import Environment, Stack, aws_dynamodb

    from infra.stacks import build

    (agent / "definition.py").write_text(DEFINITION)
    bundling.worker_for_this_machine(Project.of())
    release(cloned, "WRITER = 'writer'")
    theirs = {"vpc_id": "vpc-1", "environment": "prod", "auth": "ours", "stages": {"dev": {}}}
    app = new_app(agents=None, **RELEASE_3_CONTEXT, **theirs)
    env = Environment(account="111122223333", region="eu-west-1")
    baton = build(app, env=env, own_keys=["auth"])
    orders = aws_dynamodb.Table(
        shop := Stack(app, "Shop", env=env),
        "Orders",
        partition_key={"name": "id", "type": aws_dynamodb.AttributeType.STRING},
        point_in_time_recovery_specification={"point_in_time_recovery_enabled": True},
    )
    orders.grant_read_data(baton.worker)
    baton.worker.add_environment("ORDERS_TABLE", orders.table_name)

    stacks = Synthesized.of(app, baton)
    assert [it.stack_name for it in baton] == ["Baton-dev-Data", "Baton-dev-Service"]
    assert (baton.data.region, baton.service.region) == ("eu-west-1", "eu-west-1")
    assert stacks.variables("Worker")["ANTHROPIC_MODEL"].startswith("global.")
    assert stacks.variables("Worker")["BATON_AGENT_MODULE"] == "lambdas.agent.definition"
    for function in ("ApiFunction", "ApiStream"):
        assert stacks.variables(function)["BATON_AGENTS"] == "support,writer"
    assert stacks.variables("ApiFunction")["BATON_CONNECTIONS"] == "github"
    assert {"Key": "baton:stage", "Value": "dev"} in stacks.properties("KMS::Key")["Tags"]
    sandboxes = [it for it in stacks.variables("Worker") if "SANDBOX" in it]
    assert sandboxes == ["BATON_SANDBOX_FUNCTION"]  # no agent has the internet
    granted = statements(stacks, "WorkerRole")
    assert any("dynamodb:GetItem" in listed(each["Action"]) for each in granted)
    assert "baton:stage" in baton.service.tags.tag_values()
    assert "baton:stage" not in shop.tags.tag_values()


def test_a_library_that_only_this_machine_has_stops_the_synth_with_a_traceback(agent, new_app):
    from infra.stacks import build, plain_errors

    (agent / "definition.py").write_text("\nimport pytest\n")
    build(app := new_app(agents=None))
    with pytest.raises(SystemExit) as stopped, plain_errors():
        app.synth()
    assert 'File "lambdas/agent/definition.py", line 2' in str(stopped.value)
    assert "No module named 'pytest'" in str(stopped.value)
    assert "lambdas/agent/requirements.txt" in str(stopped.value)


def test_what_cloudformation_would_refuse_stops_the_synth(new_app):
    from infra.stacks import build, plain_errors

    baton = build(app := new_app(), agent=SAMPLE)
    with pytest.raises(ProjectError, match="built twice for one account and region"):
        build(app, agent=SAMPLE)
    baton.worker.add_environment("CATALOGUE", "é" * 1700)
    baton.worker.add_environment("STAGE", baton.api.deployment_stage.stage_name)
    with pytest.raises(SystemExit, match=r"4 KB.*the worker.*are CATALOGUE") as end, plain_errors():
        app.synth()
    assert "variable STAGE names a resource that waits for the worker" in str(end.value)


def test_a_library_at_odds_with_batons_pins_is_named(agent):
    requirements = agent / "requirements.txt"
    requirements.write_text((before := requirements.read_text()) + "pydantic<2\n")
    with pytest.raises(BundleError, match="pydantic<2"):
        bundling.worker_for_this_machine(Project.of())
    requirements.write_text(before)


def test_a_new_package_reaches_the_worker_with_no_list_to_edit(agent):
    (agent.parent / "shop").mkdir()
    (agent.parent / "shop/orders.py").write_text("")
    context = bundling.image_context(Project.of())
    assert (context / "lambdas/shop/orders.py").exists()
    assert not (context / "lambdas/api").exists()


def test_an_image_has_the_package_around_the_agent_and_the_agents_own_first_steps(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "src/shop/agent")
    for name in ("src/shop/__init__.py", "src/shop/orders.py", "secrets.py"):
        (tmp_path / name).touch()
    project = Project.of("src/shop/agent", tmp_path)
    assert not Settings.of({}, project).worker_is_an_image
    project.dockerfile.write_text("FROM ours")
    assert Settings.of({}, project).worker_is_an_image

    context = bundling.image_context(project)
    steps = (context / "Dockerfile").read_text().splitlines()
    assert [it for it in steps if it.startswith("FROM")] == ["FROM ours"]
    copied = {it.split()[1] for it in steps if it.startswith("COPY")}
    assert all((context / it).exists() for it in copied)
    assert (project.definition, "shop" in copied) == ("shop.agent.definition", True)
    assert (context / "shop/orders.py").exists()
    assert not [*context.glob("secrets.py"), *context.glob("lambdas/agent/*.py")]


@pytest.mark.parametrize(
    ("agent", "advice"),
    [
        ("missing", "There is no agent at"),
        ("agent.definition", "There is no agent at"),
        (".", "holds the whole project"),
        ("email", "another module named 'email'"),
        ("infra", "another module named 'infra'"),
    ],
)
def test_a_package_that_cannot_be_the_agent_is_named(tmp_path, agent, advice):
    for name in ("agent", "email", "infra"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "definition.py").touch()
    with pytest.raises(ProjectError, match=advice):
        Project.of(agent, tmp_path)


@pytest.mark.parametrize(
    "key",
    [
        "stages",
        "state",
        "author",
        "agent",
        "sandboxes",
        "account",
        "environment",
        "domain_name",
        "stage_name",
    ],
)
def test_an_apps_own_keys_are_left_alone(key):
    assert settings_in({key: "x"}) == settings_in({})


def test_a_key_near_a_setting_is_the_apps_own_if_the_app_reads_it(tmp_path, monkeypatch):
    with pytest.raises(SettingsError, match="own_keys"):
        chosen({"alarm_emails": "x"}, {}, (), tmp_path)
    assert (
        chosen({"alarm_emails": "x", "auth": "ours"}, {}, ["alarm_emails", "auth"], tmp_path) == {}
    )
    (module := tmp_path / "ours.py").write_text('lambda app: app.node.get_context("alarm_emails")')
    monkeypatch.setitem(sys.modules, "ours", types.SimpleNamespace(__file__=str(module)))
    assert chosen({"alarm_emails": "x"}, {}, (), tmp_path) == {}
