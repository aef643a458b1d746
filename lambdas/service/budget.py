"""A tenant's budget: who may change it, and what stops a new turn."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lambdas.runtime.settings import Access
from lambdas.runtime.stores import store_for
from lambdas.service import audit
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Role
from lambdas.service.problems import ProblemError
from lambdas.tenants.budget import BudgetStore, Limit, Period
from lambdas.tenants.daily_totals import dollars
from lambdas.tenants.fair_share import MAX_BACKLOG
from lambdas.tenants.fair_share_store import FairShare


def require_budget(tenant: str, *, is_repeat: Callable[[], object]) -> None:
    """Refuse a new turn if the tenant's money is spent, or its backlog is full.

    A repeat of a request that was accepted adds no work, and must get its first answer.
    """
    with ThreadPoolExecutor(1) as pool:
        is_full, failure = pool.submit(FairShare(tenant).is_full), _budget(tenant).failure()
    if failure and not is_repeat():
        raise ProblemError(402, failure.code, failure.message)
    if is_full.result() and not is_repeat():
        detail = f"{MAX_BACKLOG:,} of the tenant's sessions already wait to run (max_tenant_turns)."
        raise ProblemError(429, "tenant_busy", detail)


def set_limit(caller: Caller, usd: float, period: Period) -> Limit:
    budget = _budget(caller.tenant)
    with audit.recorded(caller, "budget", "set", target=f"{usd:.10g} USD a {period}"):
        if not _has_ceiling(caller):
            return budget.set(usd, period, as_ceiling=caller.role is Role.STAFF)
        budget.lower(limit := Limit(dollars(usd), period))
    return limit


def remove_limit(caller: Caller) -> None:
    with audit.recorded(caller, "budget", "removed"):
        if _has_ceiling(caller):
            _budget(caller.tenant).lower(None)
        else:
            _budget(caller.tenant).delete()


def _has_ceiling(caller: Caller) -> bool:
    """In a deployment that names no staff, nobody could raise it."""
    return caller.role < Role.STAFF and bool(Access.read().jwt_staff_claim)


def _budget(tenant: str) -> BudgetStore:
    return BudgetStore(store_for(tenant, retry_seconds=5))
