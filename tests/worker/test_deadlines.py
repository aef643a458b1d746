"""A turn may be longer than any invocation."""

import pytest

from tests.kit.director import bash, delegate
from tests.kit.rig import PATIENCE, alive, lines, rigged, said


@pytest.fixture(scope="module")
def rig():
    with rigged(limits={"worker_timeout_seconds": 20}, allowed_tools=("Bash",)) as running:
        yield running


@pytest.fixture(scope="module")
def started(rig, tmp_path_factory):
    """These turns mostly sleep, so they run side by side."""
    logs = tmp_path_factory.mktemp("logs")
    helper = rig.plan(bash(f"echo $$ >> {logs}/subagent; sleep 600"), "helped")
    plans = {
        "long": [*(bash(f"sleep 2; echo {n} >> {logs}/long") for n in range(24)), "done"],
        "overlong": [bash(f"echo partial > file; echo $$ >> {logs}/overlong; sleep 600"), "done"],
        "subagent": [delegate(helper), "done"],
    }
    turns = {}
    for name, steps in plans.items():
        session, prompt = rig.session(), rig.plan(*steps)
        turns[name] = session, prompt, session.send(prompt)

    def finished(name):
        session, prompt, turn = turns[name]
        turn = session.wait(turn, timeout=2 * PATIENCE)
        assert (turn.status, turn.failed_attempts) == ("completed", 0)
        assert said(session).count(prompt) == 1
        return session, turn, lines(logs / name)

    return finished


def test_a_long_turn_is_handed_over_and_runs_each_tool_once(started):
    _, turn, log = started("long")
    assert log == [str(n) for n in range(24)]
    assert turn.invocations >= 3
    assert turn.cost_usd == pytest.approx(25 * 0.0045)


def test_a_tool_that_outlasts_the_deadline_is_cut_off_and_its_files_kept(started):
    session, turn, [pid] = started("overlong")
    assert turn.invocations == 2
    assert not alive(pid)
    assert session.get_file("file") == b"partial\n"


def test_a_subagent_that_outlasts_the_deadline_is_cut_off(started):
    _, turn, [pid] = started("subagent")
    assert turn.invocations == 2
    assert not alive(pid)
