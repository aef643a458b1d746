"""A session's workspace."""

from functools import partial
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api import files
from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.files import BINARY, ZIP, IfNoneMatch, Sha256, UploadId
from lambdas.api.replies import Reply, reply
from lambdas.files import snapshots
from lambdas.files.store import Files, workspace_of
from lambdas.runtime.settings import Limits
from lambdas.service import members
from lambdas.service.access.permissions import Permission
from lambdas.service.files import uploads
from lambdas.service.files.file_schemas import Unpacked
from lambdas.service.schemas import FileView, NewUpload, Page, Upload
from store_adapter import SessionHandle

FILES = "/sessions/<session_id>/files"
ARCHIVE = "/sessions/<session_id>/archive"

Directory = Annotated[
    str | None, Query(max_length=4096, description="In the workspace. By default, all of it.")
]


@route("POST", "/uploads", {201: Upload}, Permission.ANYONE)
def create_upload(body: NewUpload) -> Reply:
    """Get a presigned URL for a file, an archive or an import that is too large for a request."""
    return reply(uploads.begin(current_caller(), body.size), 201)


@route("GET", FILES, {200: Page[FileView]}, Permission.READ)
def list_files(session: SessionHandle, limit: Limit = 200, cursor: Cursor = None) -> Reply:
    """List the files in a session's workspace, by path."""
    return files.listing(_workspace(session), limit, cursor)


@route("GET", f"{FILES}/<path>", {200: BINARY, 303: None}, Permission.READ)
def get_file(session: SessionHandle, path: str, sha256: Sha256 = None) -> Reply:
    """Download a file, as an attachment."""
    return files.download(_workspace(session), path, sha256)


@route("PUT", f"{FILES}/<path>", {200: FileView}, Permission.POST)
def put_file(
    session: SessionHandle,
    path: str,
    upload_id: UploadId = None,
    executable: bool = False,
    if_none_match: IfNoneMatch = None,
) -> Reply:
    """Store the request's body, or an upload, as a file.

    A turn that is running keeps the file, and sees it from its next invocation on.
    """
    members.note_author(current_caller(), session)
    return files.store(_workspace(session), path, upload_id, if_none_match, executable=executable)


@route("DELETE", f"{FILES}/<path>", {204: None}, Permission.POST)
def delete_file(session: SessionHandle, path: str) -> Reply:
    """Delete a file."""
    return files.remove(_workspace(session), path)


@route("PUT", ARCHIVE, {200: Unpacked}, Permission.POST)
def put_archive(
    session: SessionHandle,
    directory: Directory = None,
    upload_id: UploadId = None,
    if_none_match: IfNoneMatch = None,
) -> Reply:
    """Unpack a zip or a tar into the workspace, whole or not at all.

    The archive is the request's body, or an upload. Files that it does not name stay as they are.
    """
    members.note_author(current_caller(), session)
    return files.store_archive(_workspace(session), directory, upload_id, if_none_match)


@route("GET", ARCHIVE, {200: ZIP, 303: None}, Permission.READ)
def get_archive(session: SessionHandle, directory: Directory = None) -> Reply:
    """Download the workspace as a zip."""
    return files.download_archive(_workspace(session), directory)


@route("GET", "/sessions/<session_id>/spilled", {200: ZIP, 303: None}, Permission.READ)
def get_spilled(session: SessionHandle) -> Reply:
    """Download the files that the transcript names and the workspace lacks, as a zip.

    They are the tool output that was too long for a message, and the agent's plans and tasks.
    """
    return files.download_archive(Files(session.records, "spill"), None)


def _workspace(session: SessionHandle) -> Files:
    at_work = partial(snapshots.work_in_progress, session.records)
    return workspace_of(session.records, Limits.read(), at_work)
