"""Files that release 1 stored, a record for each."""

import base64
import hashlib

import pytest

from lambdas.files.models import PathConflictError, WorkspaceFullError
from lambdas.files.store import Files
from store_adapter import Put, encode
from tests.files.kit import contents, on_disk, picture

FILES = {"small": b"inline", "empty": b"", **{f"d/{n}": bytes([n]) * 5000 for n in range(12)}}


def release_1_stores(records, files, kinds=None):
    puts = [Put("totals/workspace", [len(files), sum(map(len, files.values()))])]
    for path, content in files.items():
        small = len(content) <= 4096
        value = {
            "path": path,
            "kind": (kinds or {}).get(path, "file"),
            "size": len(content),
            "sha256": hashlib.sha256(content).hexdigest(),
            "executable": False,
            "modified_at": "2026-01-01T00:00:00.000Z",
            "inline": base64.b64encode(content).decode() if small else None,
        }
        name = path if len(path) <= 800 else f"{path[:800]}\0{encode(path)}"
        attachment = None if small else records.attach(content)
        puts.append(Put(f"workspace/{name}", value, attachment=attachment))
    records.commit(*puts)


def test_an_upload_moves_them_to_todays_format(bench):
    release_1_stores(bench.records, {"d/a": b"1", "b": b"22"})
    files = Files(bench.records, limit_mib=1)
    files.put("run", bytes(5000), executable=True)
    files.put("b", b"333")
    for path in ("d", "b/below"):
        with pytest.raises(PathConflictError):
            files.put(path, b"")
    with pytest.raises(WorkspaceFullError):
        files.put("big", bytes(2**20))
    files.delete(files.get("d/a").file)
    assert contents(files) == {"b": b"333", "run": bytes(5000)}
    assert files.get("run").file.executable
    assert [item["sk"]["S"] for item in bench.world.items("r/")] == ["r/totals/workspace"]


def test_the_first_worker_packs_them(bench):
    release_1_stores(bench.records, FILES)
    bench.turn({"small": b"changed"}, turn=2)
    names = {item["sk"]["S"] for item in bench.world.items("r/")}
    assert names == {"r/totals/workspace", "r/undo/02", "r/undo/02/after/workspace"}
    bench.sweep()
    assert len(bench.world.objects()) <= 4
    bench.rewind(2)
    assert on_disk(bench.worker()[1]) == FILES


def test_a_listing_that_a_worker_overtakes_is_whole(bench):
    release_1_stores(bench.records, FILES)
    listing = bench.files.scan()
    first = next(listing)
    bench.worker()
    assert [it.file.path for it in (first, *listing)] == sorted(FILES)


def test_a_fork_packs_them_and_leaves_its_parent_as_it_was(bench):
    release_1_stores(bench.records, FILES)
    with bench.requests() as made:
        fork = bench.fork()
    assert (made["PutObject"], made["CopyObject"]) == (2, 0)
    assert contents(Files(fork)) == FILES
    assert bench.records.get("workspace/small")


def test_what_wedged_a_session_or_was_hidden_in_release_1_comes_back(bench):
    deep = "d/" * 1100 + "f"
    stored = {deep: b"deep", "e": b"agent's", "e/inner": b"upload", "to-e": b"e", "void": b""}
    release_1_stores(bench.records, stored, {"to-e": "link", "void": "directory"})
    scratch = bench.scratch()
    workspace, root = bench.worker(scratch=scratch)
    assert on_disk(root) == {deep: b"deep", "e.conflict-1": b"agent's", "e/inner": b"upload"}
    assert (picture(root)["to-e"][1], picture(root)["void"][0]) == ("e", 0o40755)
    with bench.requests() as made:
        workspace.checkpoint()
    assert not made
