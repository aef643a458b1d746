"""Two writers, one directory."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lambdas.files.merging import merge, obstacles
from lambdas.files.models import File, WorkspaceFullError


def listing(texts):
    return {
        path: File.of(path, text.encode(), "file" if text else "directory")._replace(modified_at="")
        for path, text in texts.items()
    }


def changes(base, ours):
    return {it: ours.get(it) for it in sorted({*base, *ours}) if base.get(it) != ours.get(it)}


def merged(base, ours, theirs):
    base, ours, theirs = listing(base), listing(ours), listing(theirs)
    return merge(base, changes(base, ours), theirs)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ({"a": "0", "b": "0"}, {"a": "1", "b": "0"}, {"a": "0"}, {"a": "1"}),
        ({"a": "0"}, {"a": "1"}, {"a": "1"}, {"a": "1"}),
        ({"a": "0"}, {"a": "1"}, {}, {"a": "1"}),
        ({"a": "0"}, {}, {"a": "2"}, {"a": "2"}),
        ({"e": "0"}, {"e/x": "1"}, {"e": "0"}, {"e/x": "1"}),
        ({}, {"e": "1"}, {"e/inner": "2"}, {"e/inner": "2", "e.conflict-1": "1"}),
        ({}, {"e/x/y": "1"}, {"e": "2"}, {"e": "2", "e.conflict-1/x/y": "1"}),
        ({}, {"e": ""}, {"e": "2"}, {"e": "2", "e.conflict-1": ""}),
        ({}, {"e": ""}, {"e/x": "2"}, {"e": "", "e/x": "2"}),
    ],
)
def test_changes_are_joined(base, ours, theirs, expected):
    assert merged(base, ours, theirs).files == listing(expected)


def test_the_later_version_of_a_file_is_kept_beside_the_other():
    theirs = {"n.md": "2", "n.conflict-1.md": "older"}
    kept = merged({"n.md": "0"}, {"n.md": "1"}, theirs)
    assert kept == (listing({**theirs, "n.conflict-2.md": "1"}), [("n.md", "n.conflict-2.md")])


def test_moving_aside_never_makes_a_path_that_cannot_be_restored():
    name = "😀" * 63
    [conflict] = merged({}, {name: "1"}, {name: "2"}).conflicts
    assert len(os.fsencode(conflict.kept_as)) <= 255
    with pytest.raises(WorkspaceFullError, match="too long"):
        merged({}, {"e/" * 2047 + "x": "1"}, {"e": "2"})


PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
TREES = st.dictionaries(PATHS, st.sampled_from(["", "0", "1", "2"]), max_size=5).map(listing)
SOUND = TREES.map(
    lambda files: {k: v for k, v in files.items() if k not in obstacles(files, files)}
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(SOUND, SOUND, SOUND)
def test_nothing_that_either_side_wrote_is_lost_and_the_result_is_a_tree(base, ours, theirs):
    files, _ = merge(base, changes(base, ours), theirs)
    assert not obstacles(files, files)
    assert all(files[path] == file for path, file in changes(base, theirs).items() if file)
    kept = {(path.replace(".conflict-1", ""), file.sha256) for path, file in files.items()}
    assert all((path, file.sha256) in kept for path, file in changes(base, ours).items() if file)
