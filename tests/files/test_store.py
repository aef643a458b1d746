"""What files cost, and that the store stays in shape however they change."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lambdas.files import packs, snapshots
from lambdas.files.copying import copied_files
from lambdas.files.models import PathConflictError, WorkspaceFullError
from lambdas.files.store import MAX_RECENT, Files
from store_adapter import (
    ConfigurationError,
    CorruptSessionError,
    LeaseLostError,
    RecordConflictError,
)
from tests.files.kit import contents, on_disk, turn_record, write


@pytest.mark.slow
def test_5000_files_take_few_requests_to_save_restore_change_and_fork(bench):
    dice = random.Random(1)
    files = {f"{n % 50}/{n}": dice.randbytes(5000) for n in range(5000)}
    with bench.requests() as saving:
        bench.turn(files)
    assert saving.total() <= 10

    size, files["0/0"] = bench.stored_bytes(), b"changed"
    with bench.requests() as turn:
        bench.turn({"0/0": b"changed"}, turn=2)
    assert turn.total() <= 12
    assert bench.stored_bytes() - size < 1000

    fork = bench.new_session()
    with bench.requests() as forking:
        fork.commit(*copied_files(bench.records, fork, snapshots.current(bench.records)))
    assert forking.total() <= 10
    assert on_disk(bench.worker(fork)[1]) == files

    with bench.requests() as one_file:
        bench.files.put("new", b"x")
        assert bench.files.read(bench.files.get("7/7")) == files["7/7"]
    assert (one_file.total() <= 7, one_file["PutObject"]) == (True, 1)


def test_a_typical_turn_writes_small_records_and_two_objects(bench):
    dice = random.Random(1)
    for number in range(1, 12):
        workspace, root = bench.worker()
        with bench.requests() as made:
            [snapshot] = workspace.snapshot(turn_record(number))
            workspace.checkpoint()
            write(root, {f"notes-{number}.md": dice.randbytes(1000)})
            workspace.checkpoint()
            workspace.checkpoint()
    assert made == {
        "Query": 1,
        "GetItem": 1,
        "GetObject": 1,
        "PutObject": 2,
        "TransactWriteItems": 1,
    }
    assert len(snapshot.attachments) == 2
    [root] = bench.world.items("r/totals/")
    assert sum(len(name) + len(*value.values()) for name, value in root.items()) < 800


def test_a_renamed_or_copied_file_is_not_uploaded_again(bench):
    big = random.Random(1).randbytes(packs.LARGE_BYTES)
    bench.turn({"big": big})
    size = bench.stored_bytes()
    workspace, root = bench.worker()
    (root / "big").rename(root / "moved")
    write(root, {"copy": big})
    workspace.checkpoint()
    assert bench.stored_bytes() - size < 1000
    assert contents(bench.files) == {"copy": big, "moved": big}


def test_packs_neither_multiply_nor_keep_dead_bytes(bench):
    dice, files = random.Random(2), {}
    workspace, root = bench.worker()
    for step in range(60):
        news = {str(dice.randrange(40)): dice.randbytes(dice.choice([9, 40_000, 200_000]))}
        write(root, news)
        files |= news
        if step > 40:
            (root / (doomed := dice.choice(sorted(files)))).unlink()
            del files[doomed]
        workspace.checkpoint()
        used = {it.source.object_id: it.source.object_size for it in bench.files.scan()}
        assert len(used) <= 8
        assert sum(used.values()) <= 2 * sum(map(len, files.values()))
    bench.sweep()
    assert len(bench.world.objects()) <= 10
    assert on_disk(bench.worker()[1]) == files


@pytest.mark.slow
def test_uploads_made_side_by_side_all_arrive_and_are_packed(bench):
    files = {f"f{n}": bytes([n]) * 5000 for n in range(3 * MAX_RECENT)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Files(bench.records).put, files, files.values()))
    bench.sweep()
    with bench.requests() as made:
        assert on_disk(bench.worker()[1]) == files
    assert made.total() <= MAX_RECENT + 10


def test_content_that_the_sweep_may_take_is_never_named_again(bench):
    bench.turn({"a": b"shared"})
    [before] = bench.files.scan()
    workspace, root = bench.worker()
    bench.files.delete(before.file)
    write(root, {"b": b"shared"})
    workspace.checkpoint()
    [after] = bench.files.scan()
    assert bench.files.read(after) == b"shared"
    assert after.source != before.source


def test_a_save_that_loses_a_race_does_not_upload_again(bench):
    workspace, root = bench.worker()
    bench.files.put("upload", b"theirs")
    write(root, {str(n): b"%d" % n for n in range(100)})
    with bench.requests() as made:
        assert not workspace.checkpoint().conflicts
    assert (made["TransactWriteItems"], made["PutObject"]) == (2, 2)
    bench.sweep()
    assert on_disk(bench.worker()[1]) == {**on_disk(root), "upload": b"theirs"}


def test_a_save_that_breaks_off_at_any_request_changes_nothing(bench):
    bench.turn(before := {"edited": b"1", "deleted": b"2"})
    for succeeding in range(5):
        workspace, root = bench.worker()
        assert on_disk(root) == before
        (root / "deleted").rename(root / "renamed")
        write(root, {"edited": b"3"})
        bench.world.faults.script(*[None] * succeeding, "denied")
        with pytest.raises(ConfigurationError):
            workspace.checkpoint()
    bench.world.faults.script(*["lost_reply", None] * 5)
    assert not workspace.checkpoint().conflicts
    assert contents(bench.files) == {"edited": b"3", "renamed": b"2"}


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_text("late")])
def test_a_superseded_worker_uploads_nothing(bench, change):
    session, _ = bench.store.blocking.create("leased")
    with session.leased(60) as held:
        bench.turn({"a": b"1", "b": b"2"}, records=held.records)
        workspace, root = bench.worker(held.records)
    objects = bench.world.objects()
    change(root / "a")
    with pytest.raises(LeaseLostError):
        workspace.checkpoint()
    assert bench.world.objects() == objects


def test_a_listing_is_in_order_of_path(bench):
    bench.turn(dict.fromkeys(["b", "a/z", "c", "a.txt"], b""))
    assert [it.file.path for it in bench.files.scan()] == ["a.txt", "a/z", "b", "c"]


def test_a_refused_upload_or_deletion_changes_nothing(bench):
    files = Files(bench.records, limit_mib=1)
    old = files.put("dir/file", b"old")
    files.put("dir/file", b"new")
    with pytest.raises(RecordConflictError):
        files.delete(old)
    for path in ("dir", "dir/file/below"):
        with pytest.raises(PathConflictError):
            files.put(path, b"")
    with pytest.raises(WorkspaceFullError, match="max_workspace_mib"):
        files.put("big", bytes(2**20))
    assert contents(files) == {"dir/file": b"new"}


@pytest.mark.parametrize("which", [0, 1])
def test_a_damaged_pack_or_manifest_is_an_error(bench, which):
    bench.turn({"a": b"content"})
    key = bench.world.objects()[which]
    bench.world.s3.put_object(Bucket=bench.world.name, Key=key, Body=b"damaged")
    with pytest.raises(CorruptSessionError, match="checksum"):
        bench.worker()
