import hashlib
import os

import httpx
import pytest

from baton import ApiError
from tests.kit.director import bash, echo


def test_a_50_mb_file_goes_up_is_read_by_the_agent_and_comes_back(rig, session):
    content = os.urandom(50_000_000)
    session.put_file("data/big.bin", content)
    turn = rig.complete(session, bash("cp data/big.bin copy; sha256sum < copy"), echo)
    assert turn.result.split()[0] == hashlib.sha256(content).hexdigest()
    assert session.get_file("copy") == content
    redirect = rig.http.get(f"/sessions/{session.id}/files/copy")
    assert "X-Amz-Signature" in redirect.headers["Location"]
    with httpx.stream("GET", redirect.headers["Location"]) as download:
        assert download.headers["Content-Disposition"].startswith("attachment")
    session.delete()


@pytest.mark.parametrize(
    "name", ["a b/crème.html", "100%25?#+.txt", 'q"\r\nX-Evil: 1', "..a", "\\"]
)
def test_any_name_is_just_a_name(session, name):
    session.put_file(name, b"\x00\xff<script>")
    assert [file.path for file in session.files()] == [name]
    assert session.get_file(name) == b"\x00\xff<script>"
    session.delete_file(name)
    assert list(session.files()) == []


def test_downloads_are_attachments(rig, session):
    session.put_file("pages/é.html", b"<script>alert(1)</script>")
    headers = rig.http.get(f"/sessions/{session.id}/files/pages/é.html").headers
    assert headers["Content-Disposition"] == "attachment; filename*=UTF-8''%C3%A9.html"
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("path", ["..%2Fx", "a/%2E%2E/%2E%2E/x", "%2Fetc/passwd", "a//b", "a%00b"])
@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_a_path_that_leaves_the_workspace_is_refused(rig, session, method, path):
    response = rig.http.request(method, f"/sessions/{session.id}/files/{path}")
    assert (response.status_code, response.json()["code"]) == (422, "invalid_path")


def test_a_name_is_a_file_or_a_directory_but_not_both(session):
    session.put_file("dir/file", b"")
    for path in ("dir", "dir/file/below"):
        with pytest.raises(ApiError) as refusal:
            session.put_file(path, b"")
        assert refusal.value.code == "path_conflict"
