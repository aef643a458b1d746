"""What a large project needs: ignored files, and a workspace that a warm worker keeps."""

import os

import pytest

from lambdas.files import disk, ignoring, index
from lambdas.worker.files import scratch
from tests.files.kit import contents, git, picture, write

PATHS = ["a.log", "a.py", "b/a.py", "b/keep", "b/c/a.log", "c/b", "c/d/b/x", "n\nl/b/x", "#", "!"]


def test_patterns_mean_what_they_mean_to_git(tmp_path):
    write(root := tmp_path / "project", dict.fromkeys(PATHS, b""))
    git(tmp_path, "init", "--bare", "--template=", "git")
    listing = ("--git-dir=../git", "--work-tree=.", "ls-files", "-oz", "-X", "../patterns")
    for text in (
        *("b/", "b", "/b", "*.log\n!b/**/*.log", "b/\n!b/keep", "b/*\n!b/keep", "b/**\n!b/keep"),
        *("*\n!*/\n!*.py", "b/**/", "**/b/x", "c/**/x", "?.[lp]*", "#\n\\!", "*.log\n!b", "**"),
        "\ufeff*.log \r\n\r\n# comment\r\nc/\r\n",
    ):
        (tmp_path / "patterns").write_bytes(text.encode())
        found = disk.walk(root, 100, ignoring.matcher([text]))
        files = {os.fsencode(path) for path, it in found.items() if it.kind == "file"}
        assert files == set(git(root, *listing).split(b"\0")[:-1]), text
    with pytest.raises(ValueError, match=r"'\[z-a\]' is not a valid"):
        ignoring.matcher(["[z-a]"])


def test_what_is_ignored_is_neither_saved_nor_counted_unless_it_is_stored(bench):
    for path in ("node_modules/edited", "node_modules/deep/removed"):
        bench.files.put(path, b"1")
    workspace, root = bench.worker(ignore=["node_modules/"], max_workspace_files=3)
    (root / "node_modules/deep/removed").unlink()
    write(
        root,
        dict.fromkeys(["node_modules/edited", "node_modules/new", "node_modules/deep/new"], b"2"),
    )
    write(root, {f"app/node_modules/{n}": b"x" for n in range(5)} | {"app/index.js": b"2"})
    workspace.checkpoint()
    assert contents(bench.files) == {"node_modules/edited": b"2", "app/index.js": b"2"}


@pytest.fixture
def base(tmp_path, monkeypatch):
    """Scratch directories in this process, which leave its other children alone."""
    monkeypatch.setenv("BATON_SCRATCH_DIR", str(base := tmp_path / "scratch"))
    for name in ("end", "reap"):
        monkeypatch.setattr(scratch.processes, name, lambda *_, **__: None)
    monkeypatch.setattr(scratch, "KEEP_FROM_FILES", 5)
    monkeypatch.setattr(scratch, "_kept", {})
    monkeypatch.setattr(index, "_TICK_NS", 0)
    return base


def test_a_warm_worker_reuses_a_large_workspace_and_shows_what_a_cold_one_would(bench, base):
    names = ["same", "uploaded", "unsaved", "removed", "gone/a/b", "locked/f", "cleaned"]
    with scratch.scratch_for("1" * 16, "parent") as first:
        workspace, root = bench.worker(scratch=first, ignore=["*.log"])
        write(root, dict.fromkeys([*names, "x.log"], b"1"))
        (root / "locked").chmod(0o500)
        workspace.checkpoint()
        changed_ns = (root / "same").stat().st_ctime_ns
        write(root, {"unsaved": b"22", "extra/file": b""})
        (root / "removed").unlink()
        os.mkfifo(root / "pipe")
    [kept] = base.iterdir()
    (kept / "workspace/cleaned").unlink()
    bench.files.put("uploaded", b"2")
    bench.files.delete(bench.files.get("gone/a/b").file)

    with scratch.scratch_for("1" * 16, "parent") as second:
        workspace, root = bench.worker(scratch=second)
        assert picture(root) == picture(bench.worker()[1])
        assert (root / "same").stat().st_ctime_ns == changed_ns
        assert not (root / "pipe").exists()
        with bench.requests() as made:
            workspace.checkpoint()
        assert not made
    assert list(base.iterdir())
    with scratch.scratch_for("1" * 16, "a fork") as another:
        assert list(base.iterdir()) == [another.root]
        assert list(another.workspace.iterdir()) == []


def test_no_workspace_is_kept_after_an_error(bench, base):
    def lose_the_session():
        with scratch.scratch_for("1" * 16, "parent") as doomed:
            bench.turn(dict.fromkeys("abcde", b"1"), scratch=doomed)
            raise LookupError

    with pytest.raises(LookupError):
        lose_the_session()
    assert list(base.iterdir()) == []
