"""`baton-client` for npm. The scenarios are in client.mjs."""

import gzip
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from baton.local.model import Reply
from baton_client.client import LOCAL_URL
from lambdas.api.event_schemas import DATA
from tests.kit.director import bash, call
from tests.kit.isolation import ROOT
from tests.kit.node import node_module
from tests.typescript.conftest import PACKAGE


@pytest.fixture(scope="module")
def scenarios():
    with node_module(Path(__file__).with_name("client.mjs")) as module:
        yield module


def test_a_conversation_over_a_bad_network_has_no_gap_and_no_repeat(rig, scenarios, options):
    weather = Reply("Let me see.", calls=[("mcp__client__weather", {"city": "Oslo"})], note="Now.")
    prompt = rig.plan(
        weather, call("mcp__client__broken"), call("mcp__kit__deploy", log="x"), "Ok."
    )
    events = scenarios.conversation(options=options, prompt=prompt)
    assert all(it in rig.director.saw(prompt) for it in ("sleet", "No camera", "Not today."))
    assert {it["type"] for it in events} >= DATA.keys() - {"compaction", "redacted"}
    for event in events:  # so the generated types are true
        data = DATA[event["type"]].model_validate(event["data"])
        assert data.model_fields_set == event["data"].keys()


def test_long_polls_take_over_where_nothing_streams(rig, scenarios, options):
    scenarios.withoutStreams(options=options, prompt=rig.plan())


def test_files_of_any_size_and_name_travel_signed_but_not_to_s3(scenarios, options):
    scenarios.files(options=options)


def test_history_and_the_tenants_own_routes(rig, scenarios, options):
    scenarios.everythingElse(options=options, prompt=rig.plan(bash("echo x > a"), "done"))


def test_members_share_a_session_with_a_key_and_its_trail_outlasts_it(rig, scenarios, options):
    trail = scenarios.membersAndTheTrail(options=options, prompt=rig.plan())
    assert trail == [["deletion", []], ["refusal", []], ["share", []], ["share", ["ann"]]]


def test_a_request_from_an_old_view_undoes_nothing(rig, scenarios, options):
    deploy = call("mcp__kit__deploy", log=os.devnull)
    prompts = {name: rig.plan(deploy, "Done.") for name in ("gated", "gatedAgain")}
    turns = scenarios.staleRequests(options=options, prompts=prompts | {"edit": rig.plan()})
    assert turns == [["completed", True], ["cancelled", True], ["completed", False]]


def test_faults_are_retried_or_named_and_what_is_unknown_is_passed_on(scenarios):
    scenarios.faults()


def test_the_manuals_examples_run(rig):
    pages = "".join((ROOT / f"docs/{it}.md").read_text() for it in ("client", "front-ends"))
    examples = [it for it in re.findall(r"```js\n(.*?)```", pages, re.DOTALL) if LOCAL_URL in it]
    assert len(examples) == 4
    for example in examples:
        code = example.replace(LOCAL_URL, rig.stack.url)
        subprocess.run(["node", "--input-type=module", "--eval", code], cwd=ROOT, check=True)


def test_every_route_has_a_method():
    source = "".join(it.read_text() for it in PACKAGE.glob("src/*.ts") if it.name != "schema.ts")
    for name, path in reversed(re.findall(r'^const ([A-Z]+) = ["`](.+)["`]', source, re.MULTILINE)):
        source = source.replace(f"${{{name}}}", path)
    paths = json.loads((ROOT / "docs/openapi.json").read_text())["paths"]
    routes = {f"{method.upper()} {path[3:]}" for path in paths for method in paths[path]}
    for_other_clients = {"GET /sessions/{session_id}/stream"}
    for_other_clients |= {"POST /agui/{agent}", "POST /mcp/{agent}"}
    for_other_clients |= {it for it in routes if " /backup/" in it}  # for `baton backup`
    assert routes - {*re.findall(r'["`]([A-Z]+ /[^"`]*)', source)} == for_other_clients


def test_the_packed_package_runs_a_turn_elsewhere_and_is_small(rig, tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout

    offline = ["--offline", "--ignore-scripts", "--no-audit", "--no-update-notifier", "--silent"]
    run("npm", "pack", PACKAGE, ROOT / "node_modules/eventsource-parser", *offline)
    (tmp_path / "package.json").write_text("{}")
    run("npm", "install", *tmp_path.glob("*.tgz"), *offline)
    (tmp_path / "all.mjs").write_text(
        'export * from "baton-client"; export * from "baton-client/ai-sdk";'
    )
    (tmp_path / "turn.mjs").write_text(
        'import { Client } from "./all.mjs";'
        "const session = await new Client({ url: process.argv[2] }).createSession();"
        "console.log((await session.run(process.argv[3])).result);"
    )
    assert run("node", "turn.mjs", rig.stack.url, rig.plan("Hello.")) == b"Hello.\n"
    assert (tmp_path / "node_modules/baton-client/dist/ai-sdk/index.d.ts").exists()
    run(ROOT / "node_modules/.bin/rolldown", "all.mjs", "--minify", "--file", "bundle.js")
    assert len(gzip.compress((tmp_path / "bundle.js").read_bytes())) < 15_000
