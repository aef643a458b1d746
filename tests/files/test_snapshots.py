"""The files as they were before a turn."""

import pytest

from lambdas.files import snapshots
from lambdas.files.models import NoSnapshotError
from lambdas.files.store import Files
from store_adapter import RecordConflictError
from tests.files.kit import contents, turn_id, write


def rewind(bench, number):
    bench.records.commit(*snapshots.restoring(bench.records, turn_id(number)))
    return contents(bench.files)


def test_a_rewind_covers_edits_uploads_and_deletions_through_the_sweep(bench):
    bench.turn({"edited": b"one", "deleted": b"by the agent"}, turn=1)
    bench.files.put("upload", b"before turn 2")
    before_2 = contents(bench.files)
    workspace, root = bench.worker(turn=2)
    (root / "deleted").unlink()
    write(root, {"edited": b"two"})
    workspace.checkpoint()
    bench.files.delete(bench.files.get("upload").file)
    bench.turn({"added": b"three"}, turn=3)
    bench.files.put("late", b"after turn 3")
    bench.sweep()

    assert rewind(bench, 3) == {"edited": b"two"}
    bench.sweep()
    assert rewind(bench, 2) == before_2
    assert rewind(bench, 1) == {}


def test_a_turns_first_snapshot_stands(bench):
    bench.turn({"a": b"before the crash"}, turn=1)
    bench.turn({"b": b"after it"}, turn=1)
    assert rewind(bench, 1) == {}


def test_only_the_newest_snapshots_are_kept_and_the_sweep_takes_the_rest(bench):
    for number in range(1, 7):
        bench.turn({"a": b"%d" % number}, turn=number, keep=3)
    bench.sweep()
    assert len(bench.world.objects()) == 2 * (3 + 1)
    with pytest.raises(NoSnapshotError, match="max_snapshots"):
        rewind(bench, 3)
    assert [rewind(bench, number)["a"] for number in (6, 5, 4)] == [b"5", b"4", b"3"]


def test_a_rewind_conflicts_with_an_upload_that_came_first(bench):
    bench.turn({"a": b"1"}, turn=1)
    changes = snapshots.restoring(bench.records, turn_id(1))
    bench.files.put("upload", b"2")
    with pytest.raises(RecordConflictError):
        bench.records.commit(*changes)
    assert contents(bench.files) == {"a": b"1", "upload": b"2"}


def test_a_fork_before_a_turn_has_that_moments_files_and_outlives_its_parent(bench):
    bench.turn({"a": b"1", "empty": b""}, turn=1)
    bench.turn({"a": b"2"}, turn=2)
    Files(bench.records, "spill").put("output", b"long")
    parents_objects, fork = bench.world.objects(), bench.new_session()
    with pytest.raises(NoSnapshotError):
        snapshots.copy_files(bench.records, fork, turn_id(3))
    snapshots.copy_files(bench.records, fork, turn_id(2))
    for key in parents_objects:
        bench.world.s3.delete_object(Bucket=bench.world.name, Key=key)
    bench.sweep()
    assert contents(Files(fork)) == {"a": b"1", "empty": b""}
    assert contents(Files(fork, "spill")) == {"output": b"long"}
