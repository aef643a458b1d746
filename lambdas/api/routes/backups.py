"""What `baton backup` and `baton restore` call. docs/storage.md has the format."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import Field

from lambdas.api.app import Cursor, Limit, current_caller, route
from lambdas.api.replies import Reply, no_content, page, reply, written
from lambdas.service import audit, turns
from lambdas.service.access import admission
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Permission
from lambdas.service.data import backups, copies, tenant_items
from lambdas.service.data.backups import Kind, Restored, SessionBackup
from lambdas.service.data.tenant_items import Item, Tenant
from lambdas.service.files import room, uploads
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import MAX_NAME_CHARACTERS, ImportByUpload, Page, Request
from lambdas.turns.models import Model
from lambdas.turns.reader import TurnReader
from store_adapter import Encoded
from store_adapter.keys import PART

ONE = "/backup/<kind>/<item_id>"
Namespace = Annotated[
    str | None,
    Query(pattern=f"^{PART}$", description="Another tenant, from `/backup/tenants`. For staff."),
]
User = Annotated[
    str | None, Query(min_length=1, max_length=MAX_NAME_CHARACTERS, description="Only this user's.")
]
UnlessVersion = Annotated[str | None, Query(description="Answer 204 if it still has this version.")]
BeforeTurn = Annotated[
    str | None, Query(description="Only the conversation and the files, as that turn found them.")
]
ResumeSchedules = Annotated[bool, Query(description="Otherwise schedules are restored paused.")]


class Items(Request):
    items: list[Item] = Field(max_length=100)


class Conflicts(Model):
    conflicts: list[str]


@route("GET", "/backup/tenants", {200: Page[Tenant]}, Permission.STAFF)
def list_backup_tenants(cursor: Cursor = None) -> Reply:
    """List every tenant that has stored anything.

    This reads the whole table, a part for each page, so a tenant may be on several pages.
    """
    found, following = tenant_items.tenants(cursor)
    return reply(Page(items=found, cursor=following))


@route("GET", "/backup/items", {200: Page[Item]}, Permission.OPERATOR)
def list_backup_items(
    user: User = None, namespace: Namespace = None, limit: Limit = 1000, cursor: Cursor = None
) -> Reply:
    """List all that the tenant has, or one user. The first item is the tenant itself."""
    caller = _for(namespace)
    audit.record_paged(caller, "backup", "listed", people=[user] if user else [])
    return reply(page(tenant_items.listed(caller.tenant, user, cursor), limit))


@route("POST", "/backup/items", {200: Conflicts}, Permission.STAFF)
def restore_items(
    body: Items, namespace: Namespace = None, resume_schedules: ResumeSchedules = False
) -> Reply:
    """Restore schedules, usage, the budget and the audit trail. What exists is left as it is."""
    caller = _for(namespace)
    for kind in sorted(tenant_items.kinds_of(body.items)):
        audit.record_paged(caller, "restore", "from_backup", target=kind)
    restore = partial(tenant_items.restore, caller.tenant, resume_schedules=resume_schedules)
    outcomes = map(restore, body.items)
    return reply(Conflicts(conflicts=[each for each in outcomes if each]))


@route("GET", ONE, {200: SessionBackup, 204: None, 303: None}, Permission.OPERATOR)
def get_backup(
    kind: Kind,
    item_id: str,
    namespace: Namespace = None,
    unless_version: UnlessVersion = None,
    before_turn: BeforeTurn = None,
) -> Reply:
    """Copy a session or a memory as of one moment, even while it runs."""
    caller, turn = _for(namespace), None
    session = backups.existing(kind, caller.tenant, item_id)
    if before_turn is not None:
        turn = turns.existing(TurnReader(session.records), before_turn)
    elif unless_version and unless_version == copies.version_of(session):
        return no_content()
    with audit.recorded(caller, "backup", "copied", **backups.named(kind, item_id)):
        return written(session.records, backups.back_up(session, turn))


@route("PUT", ONE, {201: Restored, 200: Restored}, Permission.STAFF)
def put_backup(
    kind: Kind, item_id: str, body: SessionBackup | ImportByUpload, namespace: Namespace = None
) -> Reply:
    """Restore a session or a memory. It appears whole, and nothing in it runs.

    A repeat answers 200. If another version is there, it answers 409 `restore_conflict`.
    """
    if isinstance(body, ImportByUpload):
        with uploads.consumed(current_caller(), body.upload_id, room.RESTORE) as content:
            backup = SessionBackup.model_validate(admission.json_of(content))
            return put_backup(kind, item_id, backup, namespace)
    if body.session_id != item_id:
        raise ProblemError(422, "invalid_request", "session_id: Should be the id in the path.")
    restored = backups.restore(current_caller(), kind, _for(namespace).tenant, body)
    return reply(restored, 201 if restored.created else 200)


def _for(namespace: str | None) -> Caller:
    """The caller, acting for that tenant."""
    if namespace is None:
        return current_caller()
    current_caller().require(Permission.STAFF)
    return replace(current_caller(), tenant=Encoded(namespace))
