"""One writer: a worker that has been superseded changes nothing."""

from tests.kit.director import bash, until
from tests.kit.rig import PATIENCE, eventually, lines, rigged


def test_a_worker_frozen_past_its_lease_changes_nothing_when_it_wakes(tmp_path, monkeypatch):
    log, go = tmp_path / "log", tmp_path / "go"
    late = f"echo ran >> {log}; {until(go)}; echo late > late.txt"
    with rigged(limits={"worker_timeout_seconds": 10}, allowed_tools=("Bash",)) as rig:
        workers = rig.stack.functions["worker"]
        # Lambda would end the frozen worker at its timeout. This one is to survive, and wake.
        monkeypatch.setattr(workers, "_timeout", 10 * PATIENCE)
        session = rig.session()
        turn = session.send(rig.plan(bash(late), "done"))
        eventually(lambda: lines(log))
        frozen = rig.busy_worker()
        frozen.suspend()
        go.touch()
        [directory] = rig.stack.scratch.iterdir()
        eventually((directory / "workspace/late.txt").exists)
        # On Lambda the next worker has a disk of its own.
        moved = directory.rename(tmp_path / "frozen")
        rig.stack.functions["dispatcher"].recycle()
        assert session.wait(turn, timeout=PATIENCE).status == "completed"
        eventually(
            lambda: {"N": "0"} in (item.get("lease_until") for item in rig.items(session.id))
        )
        before = rig.items(session.id), rig.objects(session.id)

        moved.rename(directory)
        frozen.resume()
        workers.wait_until_idle()
        assert "deleted or taken over" in rig.stack.log.read_text()
        assert (rig.items(session.id), rig.objects(session.id)) == before
        assert list(session.files()) == []
