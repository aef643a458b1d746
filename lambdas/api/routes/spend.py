"""A tenant's usage and budget."""

from typing import Annotated, Any

from aws_lambda_powertools.event_handler.openapi.params import Query
from pydantic import Field

from lambdas.api.app import Cursor, Filter, Tenants, current_caller, route
from lambdas.api.days import DAY, day, require_order
from lambdas.api.replies import REPLY_BYTES, Reply, checked_cursor, no_content, page, reply
from lambdas.runtime.stores import store_for
from lambdas.service.access.permissions import Permission
from lambdas.service.budget import remove_limit, set_limit
from lambdas.service.schemas import Request
from lambdas.tenants import budget, daily_totals, usage
from lambdas.tenants.budget import Period
from lambdas.tenants.usage import Amount, GroupBy
from lambdas.turns.models import Model, Usage
from store_adapter import DynamoDBSessionStore

From = Annotated[
    str | None,
    Query(alias="from", pattern=DAY, description="A UTC day. By default, the first of the month."),
]
To = Annotated[str | None, Query(pattern=DAY, description="Included. By default, today.")]
# Each page reads every row again, since nothing says whether one has changed. So pages are as
# large as a reply can be once it is escaped, which at worst doubles it.
_PAGE_ROWS, _PAGE_BYTES = 10_000, REPLY_BYTES // 2
Rows = Annotated[int, Query(ge=1, le=_PAGE_ROWS, description="The most items in one page.")]


class Spend(Model):
    turns: int
    cost_usd: float
    usage: Usage
    cache_share: float = Field(description="The share of input tokens that came from the cache.")
    seconds: float = Field(description="How long the turns that have ended were running.")
    failed: int
    up: int
    down: int


class UsageRow(Spend):
    """Only the name that the report is grouped by is set. A `version` comes with its `agent`."""

    day: str | None = None
    agent: str | None = None
    user: str | None = None
    version: str | None = None
    tenant: str | None = None


class UsageReport(Model):
    """`total` is of every page."""

    items: list[UsageRow]
    cursor: str | None
    total: Spend


class NewBudget(Request):
    limit_usd: float = Field(ge=0, le=1e9, allow_inf_nan=False)
    period: Period = "month"


class Budget(Model):
    """`spent_usd` includes the turns that are running."""

    limit_usd: float | None
    period: Period
    spent_usd: float
    resets_at: str


@route("GET", "/usage", {200: UsageReport}, Permission.OPERATOR)
def get_usage(
    start: From = None,
    to: To = None,
    group_by: GroupBy = "day",
    agent: Filter = None,
    tenants: Tenants = None,
    limit: Rows = _PAGE_ROWS,
    cursor: Cursor = None,
) -> Reply:
    """Sum the turns of the tenant, or of every tenant, by day, agent, user, version or tenant."""
    last = day("to", to) or daily_totals.today()
    first = day("from", start) or last.replace(day=1)
    require_order(first, last)
    covered = current_caller().tenants(every=bool(tenants) or group_by == "tenant", since=first)
    sums = usage.report(covered, first, last, group_by, agent)
    start_at = int(checked_cursor(r"[0-9]{1,9}", cursor) or 0)
    rows = (UsageRow(**key._asdict(), **_shown(amount)) for key, amount in sums[start_at:])
    total = Spend(**_shown(sum((amount for _, amount in sums), Amount())))
    listed = page(enumerate(rows, start_at + 1), limit, max_bytes=_PAGE_BYTES)
    return reply(UsageReport(**dict(listed), total=total))


@route("GET", "/budget", {200: Budget}, Permission.OPERATOR)
def get_budget() -> Reply:
    """Get the tenant's limit, and what it has spent in this period."""
    return _standing(budget.BudgetStore(_store()).limit())


@route("PUT", "/budget", {200: Budget}, Permission.OPERATOR)
def put_budget(body: NewBudget) -> Reply:
    """Set the most that the tenant may spend in a UTC day or month.

    Past it a new turn is refused with 402 `budget_exhausted`, and a running one fails so.
    """
    return _standing(set_limit(current_caller(), body.limit_usd, body.period))


@route("DELETE", "/budget", {204: None}, Permission.OPERATOR)
def delete_budget() -> Reply:
    """Go back to the deployment's default, or for an operator to the limit that staff set."""
    remove_limit(current_caller())
    return no_content()


def _store() -> DynamoDBSessionStore:
    return store_for(current_caller().tenant, retry_seconds=5)


def _shown(amount: Amount) -> dict[str, Any]:
    tokens = amount.usage
    cached = tokens.cache_read_input_tokens
    sent = cached + tokens.input_tokens + tokens.cache_creation_input_tokens
    return {**amount.numbers, "usage": tokens, "cache_share": cached / sent if sent else 0}


def _standing(limit: budget.Limit) -> Reply:
    found = budget.BudgetStore(_store()).standing(limit)
    usd, period = found.limit
    shown = Budget(
        limit_usd=None if usd is None else float(usd),
        period=period,
        spent_usd=float(found.spent),
        resets_at=f"{found.resets_on}T00:00:00.000Z",
    )
    return reply(shown)
