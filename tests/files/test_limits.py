"""Below a limit, memory grows no faster than the job. Past one, the refusal comes first."""

import bz2
import gzip
import hashlib
import lzma
import os
import tracemalloc
import zlib
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lambdas.files import archives, disk, ignoring, manifests, merging, snapshots
from lambdas.files.models import (
    ArchiveTooLargeError,
    File,
    StoredFile,
    WorkspaceFullError,
    parents,
)
from lambdas.files.store import MAX_RECENT, Files
from lambdas.files.trees import Tree
from lambdas.service.history import rewinding
from store_adapter import CorruptSessionError, Put
from tests.files.kit import contents, turn_record
from tests.files.test_archives import header, tar_of, zip_of

MIB = 2**20
PATHS = st.lists(st.sampled_from(["a", "a.b", "a0", "a.conflict-1"]), min_size=1, max_size=3).map(
    "/".join
)


@contextmanager
def at_most(size):
    tracemalloc.start()
    try:
        yield
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= size


def deep(count, depth):
    return [f"{number}/" + "d/" * depth + "f" for number in range(count)]


def store(files, paths, content=b""):
    listed = {path: File.of(path, content and content + path.encode()) for path in paths}
    files.put_many(listed, ((it, content and content + it.path.encode()) for it in listed.values()))


def test_a_small_zip_of_deep_paths_is_refused_in_little_memory(bench):
    archive, files = zip_of(dict.fromkeys(deep(50, 2000), b"")), Files(bench.records, limit_mib=1)
    with at_most(5 * MIB), pytest.raises(WorkspaceFullError, match=r"too deep.*32 MiB together"):
        archives.unpack(files, archive)
    assert bench.world.objects() == []


def test_the_directories_that_an_archive_implies_count_as_names(bench):
    """Or no worker could save the workspace again."""
    with pytest.raises(WorkspaceFullError, match="100,000 files and directories"):
        archives.unpack(
            Files(bench.records, limit_mib=1), zip_of(dict.fromkeys(deep(5000, 20), b""))
        )


def test_deep_paths_from_before_the_limit_can_change_and_shrink_but_not_grow(bench):
    store(Files(bench.records), paths := deep(12, 2000))
    files = Files(bench.records, limit_mib=1)
    with at_most(5 * MIB):
        files.put(paths[0], b"changed")
        files.delete(files.get(paths[1]).file)
    with pytest.raises(WorkspaceFullError, match="too deep"):
        files.put("new", b"")


def test_a_worker_holds_deep_paths_and_not_each_directory_above_them(bench):
    files, root = {path: File.of(path, b"") for path in deep(3, 1000)}, bench.scratch().workspace
    with at_most(MIB):
        written = disk.write(root, files, ((it, b"") for it in files.values()))
        assert disk.prune(root, written)[0].keys() == files.keys()
        assert not ignoring.sparing(lambda _path: True, files)("0/d/")
        assert len(merging.merge({}, {"0": File.of("0", b"")}, files).conflicts) == 1


@given(st.sets(PATHS))
def test_the_directories_above_paths_are_all_found(paths):
    above = {path[:at] for path in paths for at, letter in enumerate(path) if letter == "/"}
    assert parents(paths) == above


def test_large_files_pass_through_an_archive_one_at_a_time(bench):
    size = 16 * MIB
    archive = zip_of({"a": bytes(size), "b": b"1" * size})
    with at_most(1.5 * size):
        archives.unpack(bench.files, archive)
    bench.files.put("noise", os.urandom(size))
    with at_most(2.5 * size):
        archives.zipped(bench.records, [bench.files.get("noise")])


@pytest.mark.parametrize(("name", "compress"), [("bzip2", bz2.compress), ("xz", lzma.compress)])
def test_a_tar_that_is_too_slow_to_decompress_is_refused_by_its_header(bench, name, compress):
    with pytest.raises(ArchiveTooLargeError, match=f"{name} may unpack to .* Send a zip"):
        archives.unpack(bench.files, compress(gzip.decompress(header(200 * MIB))))


def test_a_tar_of_too_many_entries_is_refused(bench, monkeypatch):
    monkeypatch.setattr(archives, "MAX_TAR_ENTRIES", 2)
    archives.unpack(bench.files, tar_of(("a", b""), ("b", b"")))
    with pytest.raises(ArchiveTooLargeError, match="2 entries at most"):
        archives.unpack(bench.files, tar_of(("a", b""), ("b", b""), ("c", b"")))


def test_an_archive_of_many_files_may_hold_less(bench, monkeypatch):
    monkeypatch.setattr(archives, "MANY_FILES", 1)
    monkeypatch.setattr(archives, "MAX_HELD_MIB_OF_MANY", 1)
    with pytest.raises(
        ArchiveTooLargeError, match="1 MiB in more than 1 files\\. Send it in parts"
    ):
        archives.unpack(bench.files, zip_of({"a": bytes(MIB), "b": b"1"}))
    archives.unpack(bench.files, zip_of({"a": bytes(MIB + 1)}))
    bench.files.put("b", b"")
    with pytest.raises(ArchiveTooLargeError, match="one directory at a time"):
        archives.zipped(bench.records, bench.files.scan())


def test_a_zip_of_too_many_entries_is_refused_before_they_are_parsed(bench):
    one = zip_of({"d/": b""})
    start, end = one.index(b"PK\x01\x02"), one.index(b"PK\x05\x06")
    listing = one[start:end] * 150_001
    archive = one[:start] + listing + one[end : end + 12] + len(listing).to_bytes(4, "little")
    with at_most(20 * MIB), pytest.raises(WorkspaceFullError, match="150,000 entries"):
        archives.unpack(Files(bench.records, max_files=100_000), archive + one[end + 16 :])


@pytest.mark.parametrize("uploads", [0, 1, MAX_RECENT + 1])
def test_a_rewind_does_not_hold_the_list_of_files(bench, uploads):
    paths, turn = [f"{n % 100}/{n}".ljust(60, "x") for n in range(15_000)], turn_record(1)
    store(bench.files, [*paths, "e"])
    before = snapshots.current(bench.records)
    snapshot, changes = snapshots.begin(bench.records, turn, before.items(), 50)
    bench.files.delete(bench.files.get("e").file)
    store(bench.files, paths[:2000], b"changed")
    after = snapshot.with_save("workspace", before["workspace"], bench.files.load().tree)
    bench.records.commit(*after.writes(None))
    store(bench.files, uploaded := [f"e/{number}" for number in range(uploads)], b"new")

    manifests._cache.clear()
    session = SimpleNamespace(records=bench.records)
    with at_most(5 * MIB if uploads else MIB):
        changes = snapshots.restoring(
            bench.records, lambda now: rewinding.Span.of(session, turn, [turn]).files(now)
        )
    bench.records.commit(*changes)
    bench.sweep()
    manifests._cache.clear()
    assert contents(bench.files) == {
        **dict.fromkeys([*paths, "e.conflict-1" if uploads else "e"], b""),
        **{path: b"new" + path.encode() for path in uploaded},
    }


def tree_of(paths, content=b""):
    files = {path: File.of(path, content)._replace(modified_at="") for path in paths}
    return Tree(recent={path: StoredFile(it, content) for path, it in files.items()})


@given(st.sets(PATHS), st.sets(PATHS), st.sets(PATHS))
def test_reading_rows_in_order_finds_what_comparing_whole_lists_does(old, same, new):
    before, after = tree_of(old | same), tree_of(same).amended(tree_of(new, b"1").recent)
    changed = manifests.difference(before.entries, after.entries)
    assert after.changes_since(before) == changed

    if uploads := tree_of(new, b"1").recent:
        files = dict(before.amended(uploads).files)
        for path, moved in merging.moved_aside(files).items():
            files[moved.path] = moved
            del files[path]
        assert snapshots.with_uploads(before, uploads).files == files


@pytest.mark.parametrize("rows", [b"", b"{}", b"[[]]", b"[[[1]]]", b'[[["a"]]]', b'[["a"]', b"[]x"])
def test_a_malformed_manifest_is_an_error(bench, rows):
    pointer = bench.records.attach(body := zlib.compress(rows)), hashlib.sha256(body).hexdigest()
    bench.records.commit(Put("totals/workspace", {"manifests": [pointer], "recent": []}))
    with pytest.raises(CorruptSessionError, match="malformed"):
        bench.files.get("a")
