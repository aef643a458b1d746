"""Files follow the session."""

import os
import re

import pytest

from lambdas.turns.files import File
from lambdas.worker import disk
from store_adapter import CorruptSessionError
from tests.kit.director import bash, call, echo

LIST = r"find . -mindepth 1 -printf '%y %m %p %l\n' | sort; find . -type f -exec cksum {} + | sort"


def test_files_and_spilled_output_are_there_on_another_worker(rig, session):
    rig.complete(session, bash("echo old > doomed; mkdir was-a-dir; touch was-a-dir/x"), "done")
    make = r"""
        rm -r doomed was-a-dir; echo now-a-file > was-a-dir
        mkdir -p 'a dir/été' empty; echo bonjour > 'a dir/été/crème brûlée.txt'
        head -c 300000 /dev/urandom > binary; printf 'echo it runs' > run.sh; chmod +x run.sh
        ln -s run.sh link; touch nothing
    """
    prompt = rig.plan(bash(make), bash("seq 1 60000"), bash(LIST), echo)
    before = session.run(prompt).result
    spilled = re.search(r"/[^\s\\]+/tool-results/[\w.-]+\w", rig.director.saw(prompt))[0]
    rig.replace_workers()

    assert rig.complete(session, bash(LIST), echo).result == before
    assert "f 755 ./run.sh" in before
    assert "doomed" not in before
    read = call("Read", file_path=spilled, offset=59999, limit=2)
    assert "60000" in rig.complete(session, read, echo).result


def test_an_unchanged_workspace_uploads_nothing(rig, session):
    def writes():
        mine = [str(each) for each in rig.calls() if session.id in str(each)]
        return [each for each in mine if re.search("PutObject|Transact.*r/workspace/", each)]

    rig.complete(session, bash("head -c 100000 /dev/urandom > big; echo x > small"), "done")
    before = writes()
    rig.complete(session, bash("cat small; touch big"), "done")
    assert len(before) == 2
    assert writes() == before


def test_saving_follows_no_link_out_of_the_workspace(rig, session, tmp_path):
    (tmp_path / "secret").write_text("outside")
    rig.complete(
        session, bash(f"ln -s {tmp_path} dir; ln -s {tmp_path}/secret file; mkfifo p"), "x"
    )
    assert list(session.files()) == []
    assert rig.complete(session, bash("ls -A | wc -l"), echo).result == "0"


def record(path, **fields):
    return File(path=path, size=0, sha256="", modified_at="2026-01-01T00:00:00Z", **fields)


@pytest.mark.parametrize("path", ["../outside/x", "/tmp/x", "a/../../outside/x", "", "link/x"])
def test_restoring_never_writes_outside_the_workspace(tmp_path, path):
    root, outside = tmp_path / "workspace", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    disk.write(root, record("link", kind="link"), os.fsencode(outside))
    with pytest.raises((CorruptSessionError, FileExistsError)):
        disk.write(root, record(path), b"planted")
    assert list(outside.iterdir()) == []
