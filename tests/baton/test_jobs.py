"""The commands, when a tool waits for a job."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.kit.command import printed_so_far
from tests.kit.director import call, echo
from tests.kit.rig import eventually
from tests.worker.conftest import SHOP


@pytest.fixture
def connection(rig, connection):
    return connection | {"BATON_TENANT": rig.tenant(**SHOP)}


@pytest.fixture
def session(client):
    return client.create_session(agent="tailored", user="ada")


@pytest.fixture
def query(rig, tmp_path):
    return rig.plan(call("mcp__shop__query", log=str(tmp_path / "log")), echo)


def test_a_job_is_listed_and_given_its_result(command, session, query):
    turn = session.run(query)
    [waiting] = json.loads(command("waiting", "--json").stdout)
    assert "waiting (job)" in command("sessions", "turns", session.id).stdout
    result, key = ("result", session.id, turn.turn_id, "-"), waiting["pending"]["key"]
    assert f"- --key {key}\n" in command(*result, input="Unasked\n", code=2).stderr
    for _ in range(2):  # a callback may come twice
        command(*result, "--key", key, input="3 rows\n")
    assert session.wait(turn, through_jobs=True).result == "3 rows"


@pytest.mark.parametrize(
    ("name", "shown"), [("run", ["3 rows"]), ("chat", ["has started a job", "3 rows"])]
)
def test_a_command_waits_for_a_job(command, session, query, name, shown):
    def call_back():
        turn = session.wait(eventually(lambda: next(session.turns(), None)))
        eventually(lambda: name == "run" or "Waiting" in printed_so_far())
        session.send_result(turn, "3 rows")

    with ThreadPoolExecutor() as threads:
        answered = threads.submit(call_back)
        prompt = ["-"] if name == "run" else []
        printed = command(name, *prompt, "--resume", session.id, input=query).stdout
    answered.result()
    assert [text for text in shown if text not in printed] == []
