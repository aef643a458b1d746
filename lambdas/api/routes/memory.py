"""What an agent remembers about a user, or about the tenant."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api import files
from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.files import BINARY, IfNoneMatch, UploadId
from lambdas.api.replies import Reply, page, reply
from lambdas.files.models import WorkspaceFullError
from lambdas.files.store import Files
from lambdas.runtime.stores import store_for
from lambdas.service.access.permissions import Permission
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_NAME_CHARACTERS, FileView, Page
from lambdas.service.sessions import profile_for
from lambdas.tenants.memories import Memories, files_of

Agent = Annotated[str | None, Query(description="By default, the first.")]
_USER = "Left out, an operator gets the tenant's memory, and a user their own."
User = Annotated[str | None, Query(min_length=1, max_length=MAX_NAME_CHARACTERS, description=_USER)]


@route("GET", "/memory", {200: Page[FileView]}, Permission.ANYONE)
def list_memory(
    agent: Agent = None, user: User = None, limit: Limit = 200, cursor: Cursor = None
) -> Reply:
    """List the files in a memory, by path."""
    found = _memories().find(*_owner(agent, user))
    return files.listing(files_of(found), limit, cursor) if found else reply(page([], limit))


@route("GET", "/memory/<path>", {200: BINARY, 303: None}, Permission.ANYONE)
def get_memory(path: str, agent: Agent = None, user: User = None) -> Reply:
    """Download a file of a memory."""
    return files.download(_existing(agent, user), path)


@route("PUT", "/memory/<path>", {200: FileView}, Permission.ANYONE)
def put_memory(
    path: str,
    agent: Agent = None,
    user: User = None,
    upload_id: UploadId = None,
    if_none_match: IfNoneMatch = None,
) -> Reply:
    """Store the request's body, or an upload, as a file of a memory."""
    memories, owner = _memories(), _owner(agent, user)
    memory = memories.find(*owner) or memories.create(*owner)[0]
    try:
        return files.store(files_of(memory), path, upload_id, if_none_match)
    except WorkspaceFullError as error:
        raise ProblemError(413, "memory_too_large", str(error)) from None


@route("DELETE", "/memory/<path>", {204: None}, Permission.ANYONE)
def delete_memory(path: str, agent: Agent = None, user: User = None) -> Reply:
    """Delete a file of a memory."""
    return files.remove(_existing(agent, user), path)


def _memories() -> Memories:
    return Memories(store_for(current_caller().tenant, retry_seconds=5))


def _owner(agent: str | None, user: str | None) -> tuple[str, str | None]:
    caller = current_caller()
    name = profile_for(caller, agent, None, None).agent
    if not caller.operator and (user := caller.named(user)) is None:
        caller.require(Permission.OPERATOR)  # a token with no subject has no memory of its own
    return name, user


def _existing(agent: str | None, user: str | None) -> Files:
    if memory := _memories().find(*_owner(agent, user)):
        return files_of(memory)
    raise ProblemError(404, "file_not_found", "The memory has no such file.")
