"""What a turn did to the files, and what a rewind would do."""

from typing import Annotated, Literal

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api import files
from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply
from lambdas.files import diffs, names
from lambdas.service.access.permissions import Permission
from lambdas.service.files import file_changes, room
from lambdas.service.files.file_schemas import FileChange
from lambdas.service.schemas import Page
from store_adapter import SessionHandle

PATCH = "text/x-diff"

Format = Annotated[
    Literal["list", "patch"],
    Query(description="`patch` gives a diff that `git apply` takes, in one piece."),
]
Path = Annotated[str | None, Query(max_length=4096, description="Only this file.")]


@route(
    "GET",
    "/sessions/<session_id>/turns/<turn_id>/changes",
    {200: (Page[FileChange], PATCH), 303: None},
    Permission.READ,
)
def list_changes(
    session: SessionHandle,
    turn_id: str,
    format: Format = "list",
    path: Path = None,
    limit: Limit = 200,
    cursor: Cursor = None,
) -> Reply:
    """List what a turn did to the files, by path.

    Uploads are not the turn's, even those that came while it ran.
    """
    found = file_changes.of_turn(current_caller(), session, turn_id)
    if path:
        path = names.respelled([path], (each.path for each in found)).get(path, path)
    wanted = found if path is None else [each for each in found if each.path == path]
    if format == "patch":
        room.free()
        content = diffs.patch(session.records, wanted)
        return files.attachment(session.records, content, PATCH, f"{turn_id}.patch")
    return files.changes(wanted, limit, cursor)


@route("GET", "/sessions/<session_id>/rewind", {200: Page[FileChange]}, Permission.DECIDE)
def preview_rewind(
    session: SessionHandle,
    turn_id: Annotated[str, Query(max_length=500, description="The first turn to undo.")],
    limit: Limit = 200,
    cursor: Cursor = None,
) -> Reply:
    """List what a rewind would do to the files, by path. It changes nothing."""
    return files.changes(file_changes.of_rewind(current_caller(), session, turn_id), limit, cursor)
