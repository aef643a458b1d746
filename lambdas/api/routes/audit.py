"""Reading the audit trail."""

from datetime import date
from itertools import islice
from typing import Annotated

from aws_lambda_powertools.event_handler.openapi.params import Query

from lambdas.api.app import Cursor, Filter, Limit, current_caller, route
from lambdas.api.days import DAY, day, require_order
from lambdas.api.replies import Reply, checked_cursor, page, reply
from lambdas.service.access.permissions import Permission
from lambdas.service.schemas import UUID, Page
from lambdas.tenants import audit
from lambdas.tenants.audit import AuditItem

_MAX_SEARCHED = 5000

Session = Annotated[str | None, Query(alias="session_id", pattern=UUID, description="Only those.")]
First = Annotated[str | None, Query(alias="from", pattern=DAY, description="The first UTC day.")]
Last = Annotated[str | None, Query(pattern=DAY, description="The last UTC day.")]


@route("GET", "/audit", {200: Page[AuditItem]}, Permission.OPERATOR)
def list_audit(
    of_session: Session = None,
    user: Filter = None,
    start: First = None,
    to: Last = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Reply:
    """List who did what in the tenant, newest first. The session may have been purged."""
    first, last = day("from", start) or date.min, day("to", to) or date.max
    require_order(first, last)
    before = checked_cursor(audit.ITEM_ID, cursor)
    most = limit + 1 if user is None else _MAX_SEARCHED
    found = audit.newest_first(current_caller().tenant, of_session, first, last, before, most)
    searched = list(islice(found, most))
    rest = searched[-1][0] if len(searched) == most else None
    return reply(page((it for it in searched if user in (None, it[1].user)), limit, rest))
