"""Creating, listing, labelling, copying, rewinding and deleting sessions."""

from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, Filter, IdempotencyKey, Limit, current_caller, route
from lambdas.api.replies import Reply, no_content, page, reply
from lambdas.runtime.settings import Agents
from lambdas.service import listing, session_keys, sessions
from lambdas.service.access import admission
from lambdas.service.access.permissions import Permission
from lambdas.service.files import uploads
from lambdas.service.history import deleting, forking, imports, rewinding
from lambdas.service.schemas import (
    AgentView,
    Created,
    Import,
    ImportByUpload,
    Imported,
    Labels,
    NewFork,
    NewSession,
    Page,
    Rewind,
    SessionDetail,
    SessionView,
)
from store_adapter import SessionHandle

Shared = Annotated[bool, Query(description="Those that the caller is a reader or a member of.")]
Deleted = Annotated[bool, Query(description="Those that were deleted, and can be restored.")]
OnlyDeleted = Annotated[
    bool, Query(description="Purge it if it is deleted, and never if it is live.")
]
DeletedAt = Annotated[
    str | None,
    Query(
        pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z$",
        description="As `deleted`, and only if it still has this `deleted_at`, as it was listed.",
    ),
]
Purge = Annotated[bool, Query(description="Remove it for good, even if it is deleted already.")]


@route("GET", "/agents", {200: Page[AgentView]}, Permission.ANYONE)
def list_agents() -> Reply:
    """List the deployment's agents. The first is the default."""
    return reply(Page(items=[AgentView(name=name) for name in Agents.read().names], cursor=None))


@route("POST", "/sessions", {201: Created, 200: Created}, Permission.ANYONE)
def create_session(body: NewSession, idempotency_key: IdempotencyKey = None) -> Reply:
    """Create a session, and queue its first turn if there is a prompt.

    If the caller has a session with this `key`, the prompt goes to that one, and the status is 200.
    """
    if body.key is not None:
        found, is_new = session_keys.find_or_create(current_caller(), body, idempotency_key)
        return reply(found, 201 if is_new else 200)
    session_id = current_caller().new_session_id(idempotency_key)
    return reply(sessions.create(current_caller(), session_id, body), 201)


@route("GET", "/sessions", {200: Page[SessionView]}, Permission.ANYONE)
def list_sessions(
    agent: Filter = None,
    user: Filter = None,
    tag: Filter = None,
    shared: Shared = False,
    deleted: Deleted = False,
    limit: Limit = 50,
    cursor: Cursor = None,
) -> Reply:
    """List sessions, the most recently active first.

    A user whose sessions are private gets only their own.
    """
    filters = {"user": user, "agent": agent, "tag": tag}
    found = listing.sessions(
        current_caller(), limit, cursor, filters, shared=shared, deleted=deleted
    )
    return reply(page(found.items, limit, rest=found.cursor))


@route("POST", "/sessions/import", {201: Imported, 200: Imported}, Permission.ANYONE)
def import_session(body: Import | ImportByUpload) -> Reply:
    """Import a Claude Code session.

    Importing again adds only what is new, and answers 200.
    """
    if isinstance(body, ImportByUpload):
        with uploads.consumed(current_caller(), body.upload_id) as content:
            return import_session(Import.model_validate(admission.json_of(content)))
    imported, created = imports.import_session(current_caller(), body)
    return reply(imported, 201 if created else 200)


@route("GET", "/sessions/<session_id>", {200: SessionDetail}, Permission.READ)
def get_session(session: SessionHandle) -> Reply:
    """Get a session."""
    return reply(sessions.detail(current_caller(), session))


@route("PATCH", "/sessions/<session_id>", {200: SessionDetail}, Permission.MANAGE)
def label_session(session: SessionHandle, body: Labels) -> Reply:
    """Set or clear a session's title, tag, metadata, client tools, readers and members."""
    sessions.update(current_caller(), session, body)
    return reply(sessions.detail(current_caller(), session))


@route("DELETE", "/sessions/<session_id>", {204: None}, Permission.MANAGE, or_deleted=True)
def delete_session(
    session: SessionHandle,
    purge: Purge = False,
    deleted: OnlyDeleted = False,
    deleted_at: DeletedAt = None,
) -> Reply:
    """Delete a session, stopping its turn if one is running.

    It is gone at once. Its data is removed after `deleted_session_days`, or now with `purge`.
    """
    if deleted or deleted_at:
        deleting.purge_deleted(current_caller(), session.session_id, deleted_at)
    elif purge:
        deleting.purge(current_caller(), session)
    else:
        deleting.delete(current_caller(), session.session_id)
    return no_content()


@route(
    "POST",
    "/sessions/<session_id>/restore",
    {200: SessionDetail},
    Permission.MANAGE,
    or_deleted=True,
)
def restore_session(session: SessionHandle) -> Reply:
    """Bring a deleted session back. The turns that it had not finished become `cancelled`."""
    restored = deleting.restore(current_caller(), session.session_id)
    return reply(sessions.detail(current_caller(), restored))


@route("POST", "/sessions/<session_id>/rewind", {200: SessionDetail}, Permission.POST)
def rewind_session(session: SessionHandle, body: Rewind) -> Reply:
    """Return the conversation and the files to just before a turn.

    That turn and later ones are marked `rewound`. Their cost stays, and so do the files that were
    uploaded since the last turn began.
    """
    rewinding.rewind(current_caller(), session, body.turn_id, body.last_turn)
    return reply(sessions.detail(current_caller(), session))


@route("POST", "/sessions/<session_id>/fork", {201: Created}, Permission.READ)
def fork_session(
    session: SessionHandle, body: NewFork, idempotency_key: IdempotencyKey = None
) -> Reply:
    """Copy a session, with its subagents and files: as it is, or before or after a turn."""
    fork_id = current_caller().new_session_id(idempotency_key)
    forking.fork(current_caller(), session, fork_id, body)
    return reply(Created(session_id=fork_id), 201)
