"""What the CLI keeps outside its transcript outlasts turns, waits, crashes, forks and rewinds."""

import json
import re
from dataclasses import replace

import pytest

from baton import Client
from baton.local.model import Reply
from lambdas.authoring.names import BUILT_IN
from tests.kit.director import NEARLY_FULL, bash, call, delegate, echo, results, until
from tests.kit.rig import PATIENCE, eventually
from tests.resuming.agent import SETTINGS
from tests.resuming.comparison import as_read, by_baton, by_one_cli, cache_survives
from tests.worker.conftest import kill

EVERY_TOOL = {"tools": sorted(BUILT_IN)}
FULL = Reply("Done.", input_tokens=NEARLY_FULL)
NOTEBOOK = {"cells": [], "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
OPTIONS = [{"label": it, "description": it} for it in ("Yes", "No")]
QUESTION = {"question": "Go?", "header": "Go", "options": OPTIONS, "multiSelect": False}


def last(pattern, request):
    return re.findall(pattern, json.dumps(request["messages"]))[-1]


def write(path, content="one\ntwo\n"):
    return call("Write", file_path=path, content=content)


def write_plan(text):
    return lambda request: write(last(r"/[\w/.-]+/plans/[\w-]+\.md", request), text)


def task(subject):
    return call("TaskCreate", subject=subject, description=f"Do {subject}.")


def read(path):
    return call("Read", file_path=path)


def read_the_transcript(request):
    return call("Grep", pattern="Prompt 0", path=last(r"transcript at: ([^\s\\]+)", request))


CONVERSATIONS = {
    "tasks": [
        [task("A"), task("B"), call("TaskUpdate", taskId="1", status="deleted"), "Ok."],
        [task("C"), call("TaskUpdate", taskId="3", addBlockedBy=["2"]), FULL],
        [call("TaskList"), call("TaskGet", taskId="3"), call("TaskStop", task_id="none"), "Ok."],
    ],
    "skills": [
        [call("Skill", skill="plugin:brief", args="now"), read("absent"), read("absent"), "Ok."],
        [call("Skill", skill="plugin:long"), FULL],
        [FULL],
        ["Ok."],
    ],
    "plans": [
        [call("EnterPlanMode"), write_plan("First a, then b."), "Ok."],
        [call("AskUserQuestion", questions=[QUESTION]), call("ExitPlanMode"), write("a"), FULL],
        ["Ok."],
        [read_the_transcript, "Ok."],
    ],
    "files": [
        [write("a"), bash(f"mkdir d; cd d; echo '{json.dumps(NOTEBOOK)}' > n.ipynb"), "Ok."],
        [
            bash("pwd; false"),
            bash("echo more >> ../a; seq 30000"),
            lambda it: call("Read", file_path=last(r"saved to: ([^\s\\]+)", it), offset=29999),
            bash("cd .."),
            call("Glob", pattern="d/*"),
            read("d/n.ipynb"),
            call(
                "NotebookEdit",
                notebook_path="d/n.ipynb",
                new_source="1",
                cell_type="code",
                edit_mode="insert",
            ),
            read("a"),
            call("Edit", file_path="a", old_string="one", new_string="1"),
            "Ok.",
        ],
    ],
    "subagents": [
        [delegate("Note this.", "noter"), task("A"), "Noted.", "Ok."],
        [
            lambda it: call(
                "SendMessage", to=last(r"agentId: (\w+)", it), message="?", summary="?"
            ),
            call("TaskList"),
            "Noted again.",
            call("ReportFindings", findings=[]),
            call("WebFetch", url="no address", prompt="?"),
            call("WebSearch", query="batons"),
            "Found.",
            "Ok.",
        ],
    ],
}


@pytest.fixture(scope="module")
def client(rig):
    return Client(rig.stack.url, tenant=rig.tenant(environment={"ALWAYS_RESUMES": "1"}, **SETTINGS))


@pytest.fixture(scope="module")
def keeping(rig):
    return Client(rig.stack.url, tenant=rig.tenant(**SETTINGS))


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    skills = {"brief": "effort: low\n---\nBe brief $ARGUMENTS.", "long": "---\nBe long."}
    folder = tmp_path_factory.mktemp("whole") / "plugin"
    for name, text in skills.items():
        (folder / "skills" / name).mkdir(parents=True)
        (folder / "skills" / name / "SKILL.md").write_text(f"---\ndescription: {name}\n{text}\n")
    return {"type": "local", "path": str(folder)}


@pytest.mark.filterwarnings("ignore:can_use_tool will not")
@pytest.mark.parametrize("name", CONVERSATIONS)
def test_the_model_is_sent_what_one_unbroken_cli_would_send(rig, keeping, plugin, tmp_path, name):
    allowed = ["Bash", "WebSearch", "WebFetch"]
    options = {**EVERY_TOOL, "plugins": [plugin], "skills": "all", "allowed_tools": allowed}
    handing_over = rig.tenant(environment={"HANDS_OVER": "1"}, **SETTINGS)
    turns, wishes = CONVERSATIONS[name], {"options": options}
    broken = by_baton(Client(rig.stack.url, tenant=handing_over), wishes, turns, forking=True)
    kept_before = rig.on_a_kept_cli()
    kept = by_baton(keeping, wishes, turns, forking=False)
    assert rig.on_a_kept_cli() > kept_before
    wanted = by_one_cli(wishes, turns, tmp_path / ("0" * 16))
    for *sent, other in zip(broken, kept, wanted, strict=True):
        assert list(map(as_read, sent)) == [as_read(other)] * 2
    assert cache_survives(broken) == cache_survives(kept) == cache_survives(wanted)


def test_that_comparison_uses_every_tool_that_is_offered(rig, client):
    def offered(**options):
        turn = rig.complete(client.create_session(user="ada", metadata={"options": options}))
        [request] = rig.director.requests[turn.prompt]
        listed = (it for line in as_read(request) for it in re.findall(r": (\w+)$", line))
        return {it for it in listed if it in BUILT_IN} | {it["name"] for it in request["tools"]}

    steps = (step for turns in CONVERSATIONS.values() for turn in turns for step in turn)
    used = {name for step in steps if isinstance(step, Reply) for name, _ in step.calls}
    used |= {"Grep", "SendMessage", "ToolSearch", "DeferredToolPlaceholder"}
    assert offered() | offered(**EVERY_TOOL) == used


def test_tasks_outlast_a_crash_and_go_back_with_a_rewind(rig, client, tmp_path):
    session = client.create_session(user="ada", metadata={"options": EVERY_TOOL})
    rig.complete(session, task("Kept"), "Ok.")
    waits = bash(f"touch {tmp_path}/begun; {until(tmp_path / 'never')}")
    turn = session.send(rig.plan(task("Undone"), waits, call("TaskList"), echo))
    eventually((tmp_path / "begun").exists)
    kill(rig.process("worker", session))
    listed = session.wait(turn, timeout=PATIENCE).result
    assert listed == "#1 [pending] Kept\n#2 [pending] Undone"
    session.rewind(turn)
    assert rig.complete(session, call("TaskList"), echo).result == "#1 [pending] Kept"


def test_a_plan_is_approved_as_any_call_is_and_nothing_is_written_until_then(rig, client):
    session = client.create_session(user="ada")
    planning = [call("EnterPlanMode"), write("early"), write(".npmrc"), write_plan("Plan A")]
    prompt = rig.plan(
        call("ToolSearch", query="select:EnterPlanMode,ExitPlanMode"),
        *(*planning, call("ExitPlanMode"), write("refused"), call("ExitPlanMode")),
        *(write("allowed"), "Ok."),
    )
    turn = session.run(prompt, timeout=PATIENCE)
    assert (turn.pending.kind, turn.pending.input["plan"]) == ("approval", "Plan A")
    session.deny(turn, "Think again.")
    turn = session.wait(turn, timeout=PATIENCE)
    session.allow(turn, input={**turn.pending.input, "plan": "Plan B"})
    assert session.wait(turn, timeout=PATIENCE).status == "completed"

    said = results(rig.director.requests[prompt][-1])
    for place, text in {2: "plan mode", 5: "Think again.", 7: "Plan B"}.items():
        assert text in said[place]
    assert [it.path for it in session.files()] == ["allowed"]


def test_a_long_skill_is_repeated_whole_after_a_compaction(rig, client, plugin, tmp_path):
    (skill := tmp_path / "plugin/skills/long").mkdir(parents=True)
    rules = [f"Rule{number}" for number in range(1500)]
    (skill / "SKILL.md").write_text("---\ndescription: Long\n---\n" + "\n".join(rules))
    options = {"plugins": [{**plugin, "path": str(tmp_path / "plugin")}], "skills": "all"}
    session = client.create_session(user="ada", metadata={"options": options})
    rig.complete(session, call("Skill", skill="plugin:long"), "Ok.")
    rig.complete(session, replace(FULL, text="Full."))
    seen = rig.director.saw(rig.complete(session).prompt)
    assert re.findall(r"Rule\d+", seen) == rules


def test_the_shell_stays_where_it_is_through_a_compaction_and_a_readers_fork(rig, client):
    session = client.create_session(user="ada", metadata={"options": EVERY_TOOL})
    rig.complete(session, bash("mkdir d; cd d"), call("EnterPlanMode"), "Ok.")
    rig.complete(session, FULL)
    assert "Your shell, and so any" in rig.director.saw(rig.complete(session).prompt)
    session.share("bo")
    reader = Client(rig.stack.url, tenant=client.headers["X-Tenant-Id"], user="bo")
    for each in (session, reader.session(session.id).fork()):
        assert "plan mode" in rig.complete(each, write("a"), echo).result
        assert rig.complete(each, bash("pwd"), echo).result.endswith("/workspace/d")


def test_a_redaction_reaches_the_shells_directory_and_leaves_tasks_whole(rig, client):
    session = client.create_session(user="ada", metadata={"options": EVERY_TOOL})
    noted = call("TaskCreate", subject="Use 1234567", description="d", metadata={"pin": 1234567})
    rig.complete(session, noted, bash("mkdir 1234567; cd 1234567; touch f"), "Ok.")
    for text in ("1234567", "pending"):
        session.redact(text)
    assert "1234567" not in json.dumps(list(session.transcript()))
    assert rig.complete(session, call("TaskList"), echo).result == "#1 [pending] Use [redacted]"
    assert rig.complete(session, bash("ls"), echo).result == "f"
