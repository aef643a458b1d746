"""The most that a tenant may spend in a UTC day or month."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from lambdas.runtime import dynamodb
from lambdas.runtime.settings import Limits
from lambdas.runtime.stores import table
from lambdas.tenants import daily_totals
from lambdas.tenants.kind import Json, Kind, Listed, Partition, as_text, conflict, from_text, past
from lambdas.turns.models import Failure
from lambdas.turns.queue import RefusedError
from store_adapter import DynamoDBSessionStore, RecordConflictError

Period = Literal["day", "month"]

_BUDGET = Partition("#budget/{}", {"tenant": "GetItem"})
_CEILING = "ceiling_usd"


class Limit(NamedTuple):
    usd: Decimal | None
    period: Period = "month"

    def days(self, today: date) -> tuple[date, date]:
        """The first day of the period that `today` is in, and the first of the next."""
        if self.period == "day":
            return today, today + timedelta(days=1)
        first = today.replace(day=1)
        return first, (first + timedelta(days=31)).replace(day=1)

    def require_within(self, ceiling: "Limit") -> None:
        """The periods must match, since a change of period would reset what counts as spent."""
        if ceiling.usd is None:
            return
        if self.usd is None or self.usd > ceiling.usd or self.period != ceiling.period:
            detail = (
                f"An operator may set up to ${ceiling.usd.normalize():f} a {ceiling.period}."
                " Only staff can raise that, or change the period."
            )
            raise RefusedError("budget_ceiling", detail)


class Standing(NamedTuple):
    limit: Limit
    spent: Decimal
    resets_on: date

    @property
    def failure(self) -> Failure | None:
        """It names no amount, because users read it, and only operators may see the budget."""
        if self.limit.usd is None or self.spent < self.limit.usd:
            return None
        message = (
            f"The tenant's budget for this {self.limit.period} is used up. Work can go on once the"
            f" limit is raised, or on {self.resets_on} at 00:00 UTC."
        )
        return Failure(code="budget_exhausted", message=message)


class BudgetStore:
    """Nothing is cached, so a new limit counts at once. Every method blocks."""

    def __init__(self, store: DynamoDBSessionStore) -> None:
        self._store = store
        self._key = _BUDGET.key("limit", store.namespace)

    def limit(self) -> Limit:
        """The tenant's own, or else the deployment's default."""
        if item := self._store.backend.get(self._key):
            return Limit(Decimal(item["limit_usd"]), item["period"])
        return _default()

    def standing(self, limit: Limit) -> Standing:
        first, following = limit.days(daily_totals.today())
        spent = daily_totals.spent(self._store, first, following - timedelta(days=1))
        return Standing(limit, spent, following)

    def failure(self) -> Failure | None:
        """Why no more may be spent, if that is so."""
        limit = self.limit()
        return None if limit.usd is None else self.standing(limit).failure

    def set(self, usd: float, period: Period, *, as_ceiling: bool = False) -> Limit:
        """Staff set it `as_ceiling`: the most that `lower` will then allow."""
        amount = daily_totals.dollars(usd)
        item = {"limit_usd": amount, "period": period, **({_CEILING: amount} if as_ceiling else {})}
        self._store.backend.write(dynamodb.put(self._key | item))
        return Limit(amount, period)

    def delete(self) -> None:
        self._store.backend.write(dynamodb.delete(self._key))

    def lower(self, wanted: Limit | None) -> None:
        """Set a limit under the ceiling, or with None go back to the ceiling."""
        item = self._store.backend.get(self._key) or {}
        by_staff = _CEILING in item
        ceiling = Limit(Decimal(item[_CEILING]), item["period"]) if by_staff else _default()
        if wanted:
            wanted.require_within(ceiling)
        limit = wanted or ceiling
        # The conditions close the race with staff, who may set another ceiling meanwhile.
        if by_staff:
            same = f"{_CEILING} = :ceiling AND #period = :period"
            values: dict[str, Any] = {
                "usd": limit.usd,
                "ceiling": ceiling.usd,
                "period": limit.period,
            }
            action = dynamodb.update(
                self._key, "SET limit_usd = :usd", same, {"#period": "period"}, **values
            )
        elif wanted:
            own = {"limit_usd": wanted.usd, "period": wanted.period}
            action = dynamodb.put(self._key | own, f"attribute_not_exists({_CEILING})")
        else:
            action = dynamodb.delete(self._key, f"attribute_not_exists({_CEILING})")
        if self._store.backend.write(action) is None:
            raise RecordConflictError("The budget's ceiling has just changed. Try again.")


def _default() -> Limit:
    usd = Limits.read().tenant_budget_usd
    return Limit(None if usd is None else daily_totals.dollars(usd))


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    item = None if user else table().get(_BUDGET.key("limit", tenant))
    return past(after, {"limit": as_text(item)} if item else {})


def _restore(tenant: str, item_id: str, data: Json) -> str | None:
    key = _BUDGET.key("limit", tenant)
    table().write(dynamodb.put(from_text(data) | key, "attribute_not_exists(pk)"))
    return conflict(item_id, as_text(table().get(key) or {}), data)


# It is the deployment's, so no erasure lifts it.
KIND = Kind(name="budget", partitions=(_BUDGET,), listed=_listed, restore=_restore, erase=None)
