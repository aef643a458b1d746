"""Replies about any stored directory: a session's workspace, or a memory.

Each `path` is as it came in the URL, still percent-encoded.
"""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal, TypeVar
from urllib.parse import quote, unquote

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Header, Query

from lambdas.api.app import app, current_caller
from lambdas.api.replies import Reply, no_content, page, redirect, reply
from lambdas.files.diffs import FileDiff
from lambdas.files.models import File, Location
from lambdas.files.store import Files
from lambdas.service.files import downloads, kept, room, uploads
from lambdas.service.files.file_schemas import FileChange, Unpacked
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import FileView
from store_adapter import Records

P = TypeVar("P", File, FileDiff)

BINARY, ZIP = "application/octet-stream", "application/zip"
# As base64, this much still fits in a reply. A larger file has an object to itself.
DIRECT_BYTES = 4_000_000
MAX_UPLOAD_PATH_BYTES = 800
MAX_UPLOAD_DEPTH = 32

UploadId = Annotated[str | None, Query(description="Take the content from this upload.")]
Sha256 = Annotated[
    str | None,
    Query(pattern="^[0-9a-f]{64}$", description="Give this content, as a `tool_result` named it."),
]
IfNoneMatch = Annotated[
    Literal["*"] | None,
    Header(alias="if-none-match", description="Answer 412 instead of replacing a file's content."),
]


def listing(files: Files, limit: int, cursor: str | None) -> Reply:
    tree = files.load().tree
    regular = kept.listing.get(
        ("files", tree.version), lambda: [it for it, _ in tree.in_order() if it.kind == "file"]
    )
    listed = page(((_encoded(it.path), _view(it)) for it in _after(cursor, regular, limit)), limit)
    if not listed.items:  # a session that has just been purged looks empty too
        files.records.verify()
    return reply(listed)


def changes(found: list[FileDiff], limit: int, cursor: str | None) -> Reply:
    views = (
        FileChange(
            path=it.path,
            change=it.change,
            size=it.versions[-1].file.size,
            sha256=it.new.file.sha256 if it.new else "",
        )
        for it in _after(cursor, found, limit)
    )
    return reply(page(((_encoded(view.path), view) for view in views), limit))


def download(files: Files, path: str, sha256: str | None = None) -> Reply:
    stored = downloads.version(files, _decoded(path), sha256)
    file, source = stored
    name = file.path.rpartition("/")[2]
    if isinstance(source, Location) and file.size > DIRECT_BYTES:
        return _redirect(files.records, source.object_id, BINARY, name)
    return attachment(files.records, files.read(stored), BINARY, name)


def attachment(records: Records, content: bytes, media_type: str, name: str) -> Reply:
    """A download. One too large for a reply goes by way of an object that the sweep removes."""
    if len(content) > DIRECT_BYTES:
        return _redirect(records, records.attach(content), media_type, name)
    return Response(200, media_type, content, {"Content-Disposition": _disposition(name)})


def store(
    files: Files,
    path: str,
    upload_id: str | None = None,
    if_none_match: str | None = None,
    *,
    executable: bool = False,
) -> Reply:
    """Store the request's body, or else the upload that it names."""
    name = files.spelled(_short(_checked(path)))
    with _storing(upload_id) as content:
        file = files.put(name, content, executable=executable, replace=if_none_match is None)
    return reply(_view(file))


def store_archive(
    files: Files, directory: str | None, upload_id: str | None, if_none_match: str | None
) -> Reply:
    from lambdas.files import archives  # tarfile and zipfile would slow every cold start

    folder = _short(_folder(directory))
    with _storing(upload_id) as content:
        unpacked = archives.unpack(files, content, folder, replace=if_none_match is None)
    sizes = [file.size for file in unpacked.values() if file.kind != "directory"]
    return reply(Unpacked(files=len(sizes), size=sum(sizes)))


def download_archive(files: Files, directory: str | None) -> Reply:
    from lambdas.files import archives

    room.free()
    folder, entries = files.spelled(_folder(directory)), files.load().tree.entries
    wanted = [it for path, it in entries.items() if not folder or path.startswith(f"{folder}/")]
    is_empty = folder in entries and entries[folder].file.kind == "directory"
    if folder and not wanted and not is_empty:
        raise ProblemError(404, "file_not_found", f"The {files.area} has no such directory.")
    content = archives.zipped(files.records, wanted, folder)
    return attachment(files.records, content, ZIP, f"{folder.rpartition('/')[2] or files.area}.zip")


def remove(files: Files, path: str) -> Reply:
    files.delete(downloads.existing(files, _decoded(path)).file)
    return no_content()


def _after(cursor: str | None, in_order: list[P], limit: int) -> list[P]:
    """Enough of what follows the cursor's path to fill a page, and to tell if it is the last."""
    start = bisect_right(in_order, _decoded(cursor or ""), key=lambda it: it.path)
    return in_order[start : start + limit + 1]


@contextmanager
def _storing(upload_id: str | None) -> Iterator[bytes]:
    """The request's body, or the upload that it names. A refusal leaves the upload usable."""
    if upload_id is None:
        yield app.context["body"]
    else:
        with uploads.consumed(current_caller(), upload_id, json_for=None) as content:
            yield content


def _redirect(records: Records, object_id: str, media_type: str, name: str) -> Reply:
    overrides = {
        "ResponseContentDisposition": _disposition(name),
        "ResponseContentType": media_type,
    }
    return redirect(records, object_id, **overrides)


def _disposition(name: str) -> str:
    return f"attachment; filename*=UTF-8''{_encoded(name)}"


def _checked(path: str) -> str:
    return downloads.checked(_decoded(path))


def _folder(directory: str | None) -> str:
    """A query's value, which API Gateway has decoded. Empty means the whole workspace."""
    name = (directory or "").removeprefix("./").removesuffix("/")
    return "" if directory in (None, "", ".", "./") else _checked(_encoded(name))


def _short(name: str) -> str:
    too_long = len(name.encode(errors="replace")) > MAX_UPLOAD_PATH_BYTES
    if too_long or name.count("/") > MAX_UPLOAD_DEPTH:
        limits = f"{MAX_UPLOAD_PATH_BYTES} bytes and {MAX_UPLOAD_DEPTH} directories"
        raise ProblemError(422, "invalid_path", f"A path may have {limits} at most.")
    return name


def _decoded(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def _encoded(path: str) -> str:
    return quote(path, safe="", errors="surrogateescape")


def _view(file: File) -> FileView:
    return FileView(**{name: getattr(file, name) for name in FileView.model_fields})
