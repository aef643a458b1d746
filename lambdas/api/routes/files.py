"""A session's workspace."""

from contextlib import suppress
from pathlib import PurePosixPath
from typing import Annotated
from urllib.parse import quote, unquote

from aws_lambda_powertools.event_handler import Response
from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api import uploads
from lambdas.api.app import Cursor, Limit, app, route, tenant
from lambdas.api.problems import ProblemError
from lambdas.api.replies import Reply, no_content, page, redirect, reply
from lambdas.api.schemas import FileView, NewUpload, Page, Upload
from lambdas.runtime.settings import Limits
from lambdas.turns.files import File, FileChange, Files, Stored, path_fault
from store_adapter import RecordConflictError, attempts

FILES = "/sessions/<session_id>/files"
BINARY = "application/octet-stream"
# As base64, this much still fits in a reply.
DIRECT_BYTES = 4_000_000
MAX_PATH_BYTES = 800

UploadId = Annotated[str | None, Query(description="Take the content from this upload.")]


@route("POST", "/uploads", {201: Upload})
def create_upload(body: NewUpload) -> Reply:
    """Get a presigned URL for a file or an import that is too large for a request."""
    return reply(uploads.begin(tenant(), body.size), 201)


@route("GET", FILES, {200: Page[FileView]})
def list_files(session_id: str, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the files in a session's workspace, by path."""
    files = Files(tenant().session(session_id).records)
    found = files.scan(after=cursor and _decoded(cursor), page_size=limit + 1)
    regular = (each.file for each in found if each.file.kind == "file")
    return reply(page(((_encoded(file.path), _view(file)) for file in regular), limit))


@route("GET", f"{FILES}/<path>", {200: BINARY, 303: None})
def get_file(session_id: str, path: str) -> Reply:
    """Download a file, as an attachment."""
    records = tenant().session(session_id).records
    stored = _existing(Files(records), path)
    disposition = f"attachment; filename*=UTF-8''{_encoded(stored.file.path.rpartition('/')[2])}"
    if stored.attachment and stored.file.size > DIRECT_BYTES:
        overrides = {"ResponseContentDisposition": disposition, "ResponseContentType": BINARY}
        return redirect(records, stored.attachment, **overrides)
    return Response(200, BINARY, Files(records).read(stored), {"Content-Disposition": disposition})


@route("PUT", f"{FILES}/<path>", {200: FileView})
def put_file(
    session_id: str, path: str, upload_id: UploadId = None, executable: bool = False
) -> Reply:
    """Store the request's body, or an upload, as a file.

    A turn that is running keeps the file, and sees it from its next invocation on.
    """
    files, name = Files(tenant().session(session_id).records), _checked(path)
    _require_place(files, name)
    if upload_id is None:
        return _store(files, files.stage(name, app.context["body"], executable=executable))
    with uploads.consumed(tenant(), upload_id) as content:
        return _store(files, files.stage(name, content, executable=executable))


@route("DELETE", f"{FILES}/<path>", {204: None})
def delete_file(session_id: str, path: str) -> Reply:
    """Delete a file."""
    files = Files(tenant().session(session_id).records)
    stored = _existing(files, path)
    files.commit([FileChange(stored.file.path, stored, None)])
    return no_content()


def _store(files: Files, staged: Stored) -> Reply:
    name = staged.file.path
    for _ in attempts(5):
        with suppress(RecordConflictError):
            files.commit(
                [FileChange(name, files.get(name), staged)], Limits.read().max_workspace_mib
            )
            return reply(_view(staged.file))
    raise ProblemError(409, "conflict", "The file keeps changing. Try again.")


def _require_place(files: Files, name: str) -> None:
    if len(name.encode(errors="replace")) > MAX_PATH_BYTES or name.count("/") > 32:
        detail = f"A path may have {MAX_PATH_BYTES} bytes and 32 directories at most."
        raise ProblemError(422, "invalid_path", detail)
    parents = (files.get(str(parent)) for parent in PurePosixPath(name).parents[:-1])
    if any(parent and parent.file.kind != "directory" for parent in parents):
        raise ProblemError(409, "path_conflict", "A part of that path is a file, not a directory.")
    if next(files.scan(f"{name}/", page_size=1), None):
        raise ProblemError(409, "path_conflict", "That path is a directory.")


def _existing(files: Files, path: str) -> Stored:
    stored = files.get(_checked(path))
    if stored is None or stored.file.kind != "file":
        raise ProblemError(404, "file_not_found", "The workspace has no such file.")
    return stored


def _checked(path: str) -> str:
    if fault := path_fault(name := _decoded(path)):
        raise ProblemError(422, "invalid_path", fault)
    return name


def _decoded(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def _encoded(path: str) -> str:
    return quote(path, safe="", errors="surrogateescape")


def _view(file: File) -> FileView:
    return FileView(**{name: getattr(file, name) for name in FileView.model_fields})
