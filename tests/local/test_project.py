"""The local stack finds the agent and the settings that a synth would."""

import json
import subprocess
import sys

import pytest

from baton.local.project import project_options
from baton.testing import deployed
from baton_client import BatonError
from lambdas.runtime.settings import Access, Traces
from tests.kit.command import BATON, invoke
from tests.kit.projects import clone, new_project

SERVE = "serve", "--real-model"  # with no key, so it ends even if nothing else is wrong
DEPLOYED_ONLY = {
    "auth": "jwt",
    "jwt_issuer": "https://issuer.example.com",
    "jwt_audience": "app",
    "cors_origins": "*",
    "otlp_endpoint": "https://collector.example.com",
    "webhook_url": "https://app.example.com/hooks",
}
COMPUTED = """
from aws_cdk import App, Stack, Stage, aws_sqs
from baton.cdk import build

def main():
    app = App()
    queue = aws_sqs.Queue(Stack(beta := Stage(app, "Beta"), "Shop"), "Queue")
    limits = {"max_attempts": 2 * app.node.get_context("max_snapshots")}
    variables = {"COLOUR": "red", "QUEUE": queue.queue_url}
    build(beta, agent="agent", settings={**limits, "worker_environment": variables})
    raise AssertionError("the rest of the app is not needed")
"""


@pytest.fixture(autouse=True)
def _finding_projects(monkeypatch):
    monkeypatch.delenv("BATON_PROJECT")


@pytest.fixture
def shop(tmp_path):
    return new_project(tmp_path / "shop")


def configure(project, settings="{}", **context):
    app, cdk = project / "app.py", json.loads((project / "cdk.json").read_text())
    app.write_text(app.read_text().replace("settings={}", f"settings={settings}"))
    (project / "cdk.json").write_text(json.dumps({**cdk, "context": cdk["context"] | context}))


def test_an_option_wins_over_the_app_and_the_app_over_the_context(shop):
    written = '{"max_attempts": 5, "max_snapshots": 5, "sandbox": False, "kms_key_arn": key.arn}'
    configure(shop, written, max_attempts=4, max_snapshots=4, max_queued_turns=4)
    found = project_options(None, {"max_attempts": 6}, {}, shop / "tests/test_agent.py")
    limits = found["limits"]
    assert (limits.max_attempts, limits.max_snapshots, limits.max_queued_turns) == (6, 5, 4)
    assert (found["agent_module"], found["sandbox"]) == ("agent.definition", False)
    other = project_options("other", {}, {}, shop)
    assert (other["agent_module"], other["limits"].max_attempts) == ("other", 5)


def test_nothing_ties_the_local_stack_to_a_deployments_services(tmp_path):
    variables = {"COLOUR": "red", "SIZE": "1", "CLAUDE_CODE_USE_BEDROCK": "1", "https_proxy": "x"}
    models = {
        "sonnet_model": "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "haiku_model": "arn:aws:bedrock:eu-west-1:111122223333:application-inference-profile/a",
        "opus_model": "claude-opus-5-6",
    }
    clone(
        tmp_path, **DEPLOYED_ONLY, **models, session_access="tenant", worker_environment=variables
    )
    found = project_options(None, {}, {"SIZE": "2"}, tmp_path)
    assert (found["agent_module"], "webhook_url" in found) == ("lambdas.agent.definition", False)
    assert (found["access"], found["traces"]) == (Access(session_access="tenant"), Traces())
    assert found["agent_environment"] == {"COLOUR": "red", "SIZE": "2"}
    pinned = [getattr(found["models"], name) for name in models]
    assert pinned == ["claude-sonnet-4-5-20250929", None, "claude-opus-5-6"]


@pytest.mark.slow
def test_an_app_that_computes_its_settings_is_run_as_far_as_build(shop):
    configure(shop, max_snapshots=4)
    (shop / "stacks.py").write_text(COMPUTED)
    (shop / "app.py").write_text("import stacks\nstacks.main()\n")
    found = project_options(None, {}, {}, shop)
    assert (found["limits"].max_attempts, found["limits"].max_snapshots) == (8, 4)
    assert found["agent_environment"] == {"COLOUR": "red"}


@pytest.mark.parametrize(
    "call",
    [
        "from stacks import build; build(app)",
        "build(app, settings=LIMITS)",
        "build(app, settings={**LIMITS})",
        "build(app, settings={'max_attempts': MOST})",
        "build(app, agent=NAME)",
        "build(app, **options)",
        "build(App(context=LIMITS))",
        "import agent; build(agent.app())",
        "build(app); build(app, settings={'stage': 'prod'})",
    ],
)
def test_what_is_not_spelt_out_is_never_guessed(shop, call):
    imported = "plain_errors" if "import" in call else "build"
    (shop / "app.py").write_text(f"exit('ran')\nfrom baton.cdk import {imported}\n{call}")
    done = invoke(*SERVE, cwd=shop)
    assert done.stderr.splitlines()[0] == "ran"
    assert "did not get as far as `build`" in done.stderr


def test_an_app_that_does_not_use_baton_is_no_project_and_is_not_run(shop):
    (shop / "app.py").write_text("raise SystemExit('ran')")
    assert project_options("mine", {}, {}, shop)["project"] is None
    with pytest.raises(BatonError, match="No Baton project"), deployed(project=shop):
        pass


def test_init_overwrites_nothing(shop, tmp_path):
    assert "already has agent, app.py, cdk.json" in invoke("init", shop).stderr
    (tmp_path / ".gitignore").write_text("ours")
    new_project(tmp_path)
    assert {"ours", ".build/"} <= {*(tmp_path / ".gitignore").read_text().splitlines()}


def failure(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode != 0
    return done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lambdas", "infra"])
def test_a_package_of_the_teams_with_one_of_batons_names_is_named_everywhere(shop, name):
    (shop / name).mkdir()
    (shop / name / "__init__.py").touch()
    (shop / "tests/test_theirs.py").write_text(f"import {name}.missing")
    pytest_ = [
        sys.executable,
        "-m",
        "pytest",
        "--disable-plugin-autoload",
        "-pbaton.testing.plugin",
    ]
    outputs = [
        invoke("init", ".", cwd=shop).stderr,
        invoke(*SERVE, cwd=shop).stderr,  # Baton's hides theirs
        failure(*BATON, *SERVE, cwd=shop),  # theirs hides Baton's
        failure(sys.executable, "app.py", cwd=shop),
        failure(*pytest_, "tests/test_agent.py", cwd=shop),
        failure(*pytest_, "tests/test_theirs.py", cwd=shop),
    ]
    for output in outputs:
        assert f"has the name of Baton's own package '{name}'" in output
        assert "needs its own folder and environment" in output
        assert "Install Baton" not in output


@pytest.mark.slow
def test_a_folder_of_other_functions_is_in_the_way_only_when_it_is_imported(shop):
    (shop / "lambdas/orders").mkdir(parents=True)
    (shop / "lambdas/orders/handler.py").touch()
    assert project_options(None, {}, {}, shop)["project"]
    (shop / "agent/definition.py").write_text("import lambdas.orders.handler")
    assert "needs its own folder" in invoke("serve", "--agent", "agent", cwd=shop).stderr


@pytest.mark.parametrize("where", ["app.py", "cdk.json"])
@pytest.mark.slow
def test_a_misspelt_setting_stops_a_local_run_too(shop, where):
    slip = {"max_workspace_file": 5}
    configure(shop, str(slip)) if where == "app.py" else configure(shop, **slip)
    assert "Did you mean max_workspace_files?" in invoke(*SERVE, cwd=shop).stderr


def test_the_context_that_the_cdk_has_saved_counts_under_cdk_jsons(shop):
    (shop / "cdk.context.json").write_text('{"max_attempts": 7, "max_snapshots": 7}')
    configure(shop, max_snapshots=8)
    limits = project_options(None, {}, {}, shop)["limits"]
    assert (limits.max_attempts, limits.max_snapshots) == (7, 8)


@pytest.mark.slow
def test_a_module_that_the_worker_will_not_have_is_named(shop):
    (shop / "helpers.py").touch()
    with (shop / "agent/definition.py").open("a") as definition:
        definition.write("import helpers\n")
    with pytest.raises(BatonError, match=r"helpers\.py.* only agent/"), deployed(project=shop):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("index", ["case.json", "session.json"])
def test_pytest_runs_no_file_of_a_saved_session(shop, index):
    (workspace := shop / "tests/cases/one/workspace").mkdir(parents=True)
    for name in (index, "files.json"):
        (workspace.parent / name).touch()
    for name in ("test_upload.py", "conftest.py"):
        (workspace / name).write_text("raise SystemExit('ran')")
    collect = "--disable-plugin-autoload", "-pbaton.testing.plugin", "--collect-only", "-q", "."
    done = subprocess.run([sys.executable, "-m", "pytest", *collect], cwd=shop, capture_output=True)
    assert (done.returncode, b"1 test collected" in done.stdout) == (0, True)
