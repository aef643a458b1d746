"""A kept CLI is only a cache: it is used when nothing has changed, and else nobody can tell."""

import json
from pathlib import Path

import psutil
import pytest

from baton import Client
from lambdas.worker.cli.kept import IDLE_SECONDS
from tests.kit.director import REPLY_USD, bash, call, echo
from tests.kit.rig import eventually
from tests.resuming.kept_agent import SETTINGS

TURN, ECHO = call("mcp__own__turn"), call("mcp__echo__echo")


class OneWorker:
    """A tenant of its own has a worker of its own."""

    def __init__(self, rig):
        self.rig, self.tenant = rig, rig.tenant(**SETTINGS)
        self.client = Client(rig.stack.url, tenant=self.tenant)

    def session(self, **wishes):
        session = self.client.create_session(user="ada", metadata=wishes)
        self.rig.complete(session)
        self.wait_until_idle()
        return session

    def run(self, session, *steps, kept):
        """What the model was sent in a turn, which must have had a `kept` CLI or a new one."""
        before = self.rig.on_a_kept_cli(session)
        turn = self.rig.complete(session, *steps)
        self.wait_until_idle()
        assert self.rig.on_a_kept_cli(session) - before == kept
        return json.dumps(self.rig.director.requests[turn.prompt][-1])

    def wait_until_idle(self):
        """A turn ends before its worker returns, and a request in between gets a second one."""
        self.rig.stack.functions["dispatcher"].wait_until_idle()

    def environments(self):
        self.wait_until_idle()
        found = self.rig.stack.functions["worker"].environments()
        own = (it for it in found if it.tenant == self.tenant)
        return [it for it in own if "BATON_SCRATCH_DIR" not in dict(it.variables)]  # not the other

    def processes(self):
        workers = (psutil.Process(it.process.pid) for it in self.environments())
        return [each for it in workers for each in it.children(recursive=True)]


@pytest.fixture(scope="module")
def worker(rig):
    return OneWorker(rig)


def test_a_kept_cli_has_each_turns_own_tools_hooks_and_cost(rig, worker):
    session = worker.session()
    for _ in range(2):
        sent = worker.run(session, TURN, echo, kept=True)
        *_, turn = session.turns()
        assert (turn.result, f"In {turn.turn_id}" in sent) == (turn.turn_id, True)
        assert (turn.cost_usd, turn.usage.input_tokens) == (pytest.approx(2 * REPLY_USD), 2000)
    assert {it.status() for it in worker.processes()} == {psutil.STATUS_STOPPED}


def test_a_cap_counts_only_the_turns_own_replies(worker):
    session = worker.session(options={"max_budget_usd": 2.5 * REPLY_USD})
    for _ in range(2):
        worker.run(session, TURN, "Ok.", kept=True)


def test_each_turn_must_give_its_own_structured_output(rig, worker):
    session = worker.client.create_session(metadata={"structured": True})
    assert rig.complete(session, call("StructuredOutput", total=1)).structured_output["total"] == 1
    worker.run(session, "In words.", call("StructuredOutput", total=2), kept=True)
    assert [it.structured_output["total"] for it in session.turns()] == [1, 2]


def test_another_workers_turn_a_rewind_and_a_redaction_each_give_a_new_cli(rig, worker, tmp_path):
    session = worker.session()
    worker.run(session, bash("echo hunter22 > a"), "Said hunter22.", kept=True)
    rig.override(session, scratch_dir=tmp_path)  # so that it does not end the first one's CLI
    assert "Said hunter22." in worker.run(session, "From elsewhere.", kept=False)
    rig.override(session)
    assert "From elsewhere." in worker.run(session, "Undone.", kept=False)
    session.rewind(list(session.turns())[-1])
    assert "Undone." not in worker.run(session, kept=False)
    session.redact("hunter22")
    assert "hunter22" not in worker.run(session, bash("cat a"), "Ok.", kept=False)
    worker.run(session, kept=True)


def test_a_change_to_the_files_the_title_the_options_or_a_secret_gives_a_new_cli(worker):
    worker.client.put_secret("key", "the first value")
    session = worker.session(**(wishes := {"secret": "key", "memory": "user"}))
    session.put_file("uploaded", b"1")
    worker.run(session, kept=False)
    session.rename("Renamed")
    worker.run(session, kept=False)
    session.set_metadata(wishes := wishes | {"description": "Now it says this."})
    worker.run(session, kept=False)
    session.set_metadata(wishes := wishes | {"options": {"model": "haiku"}})
    assert "claude-haiku" in worker.run(session, kept=False)
    worker.client.put_secret("other", "the second value")
    session.set_metadata(wishes | {"secret": "other"})
    worker.run(session, kept=False)
    worker.run(session, bash("echo Likes tea > ../memory/MEMORY.md"), "Ok.", kept=True)
    assert worker.run(session, kept=False).count("Likes tea") == 2
    assert session.info().title == "Renamed"


def test_a_cli_that_saw_what_the_store_did_not_keep_is_not_kept(worker):
    worker.client.put_secret("key", secret := "the first value")
    session = worker.session(secret="key")
    worker.run(session, f"It is {secret}.", kept=True)
    assert worker.processes() == []
    assert secret not in worker.run(session, kept=False)


def test_a_server_goes_on_with_its_cli_and_the_model_is_told_only_of_a_restart(worker):
    session = worker.session(server=True)
    worker.run(session, ECHO, "Ok.", kept=True)
    assert "restarted" not in worker.run(session, ECHO, "Ok.", kept=True)
    worker.processes()[-1].kill()
    worker.run(session, kept=False)
    assert "restarted these MCP servers" in worker.run(session, ECHO, "Ok.", kept=True)


def test_a_server_never_writes_to_a_file_that_a_command_has_replaced(worker):
    session, write = worker.session(server=True), call("mcp__echo__echo", log="log")
    worker.run(session, write, bash("echo shell >> log"), "Ok.", kept=True)
    sent = worker.run(session, write, bash("echo shell >> log"), write, write, "Ok.", kept=False)
    assert session.get_file("log").split() == [b"server", b"shell"] * 2 + [b"server"] * 2
    assert sent.count("restarted these MCP servers") == 2


def test_another_session_finds_nothing_of_the_last_one(worker):
    def look(_request):
        seen.extend(it for it in first if it.is_running() and it.status() != psutil.STATUS_ZOMBIE)
        seen.extend(filter(Path.exists, [kept]))
        return "Ok."

    worker.session()
    first, seen = worker.processes(), []
    kept = Path(first[0].cwd())
    worker.run(worker.client.create_session(), look, kept=False)
    assert seen == []
    assert "Fatal error" not in worker.rig.stack.log.read_text()


@pytest.mark.parametrize("wishes", [{"hook": "SessionStart"}, {"options": {"fallback_model": "x"}}])
def test_an_agent_that_could_tell_gets_a_new_cli_each_time(worker, wishes):
    worker.session(**wishes)
    assert worker.processes() == []


def test_warming_starts_the_cli_but_runs_no_call_that_was_left_waiting(rig, worker):
    session = worker.client.create_session(agent="plain")
    session.warm()
    eventually(worker.processes)
    worker.run(session, "First.", kept=True)
    worker.run(worker.client.create_session(agent="plain"), kept=False)
    (fork := session.fork()).warm()
    eventually(lambda: any(fork.id in " ".join(it.cmdline()) for it in worker.processes()))
    assert "First." in worker.run(fork, kept=True)

    prompt = rig.run(
        session := worker.client.create_session(agent="plain"),
        call("Write", file_path="a", content="a"),
        "Ok.",
    ).prompt
    worker.wait_until_idle()
    invoked = len(list(rig.directory.glob("invoked/*")))
    (rig.directory / "invoked/warming").unlink()
    session.delete()
    session.restore()  # which cancels its turn with no worker
    session.warm()
    eventually(lambda: len(list(rig.directory.glob("invoked/*"))) >= invoked)
    assert (worker.processes(), len(rig.director.requests[prompt])) == ([], 1)


def test_a_long_freeze_gives_a_new_cli(rig):
    session = (worker := OneWorker(rig)).session()
    rig.move_clock(worker.environments()[0], IDLE_SECONDS + 1)
    worker.run(session, kept=False)
