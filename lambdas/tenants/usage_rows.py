"""Usage in a backup, and after an erasure: the amounts stay, and the users' names go."""

import json
import time
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from lambdas.runtime import dynamodb
from lambdas.runtime.dynamodb import Action
from lambdas.runtime.stores import table
from lambdas.tenants import daily_totals
from lambdas.tenants.daily_totals import USAGE
from lambdas.tenants.kind import Json, Kind, Listed, as_text, conflict, from_text
from lambdas.tenants.usage import ERASED, ROW, Amount, Key, addition
from lambdas.turns.queue import RefusedError
from store_adapter import StoreUnavailableError, retrying

_ERASED_HERE = ("erased_usd", "erased_turns")
"""How much of a nameless row came from erasures in this stack. A backup leaves them out."""
_DAY_SECONDS = 24 * 3600


def _listed(tenant: str, user: str | None, after: str) -> Listed:
    """The month's totals are left out, because a restore adds them up again."""
    for row in USAGE.query(table(), tenant, ROW, after.removeprefix(ROW)):
        if user in (None, json.loads(row["spender"])[1]):
            yield row["sk"], as_text(row, without=_ERASED_HERE)


def _restore(tenant: str, sort_key: str, data: Json) -> str | None:
    key = USAGE.key(sort_key, tenant)
    try:
        is_new = _restore_row(tenant, from_text(data) | key)
    except (KeyError, IndexError, TypeError, ValueError, ArithmeticError):
        detail = f"items: {sort_key[:100]!r} is not a row of usage."
        raise RefusedError("invalid_request", detail) from None
    if is_new or f"/#{ERASED}" in sort_key:  # that row changes as its users' rows come back
        return None
    return conflict(sort_key, as_text(table().get(key) or {}, without=_ERASED_HERE), data)


def _restore_row(tenant: str, row: Json) -> bool:
    """If an erasure moved its amount to a row that names nobody, it moves back."""
    amount, key = Amount.parse(row), Key.of(tenant, row)
    put = dynamodb.put(row, "attribute_not_exists(pk)")
    if key.user is not None and table().transact(put, _to_erased(key, -amount)):
        return True
    day, costs = date.fromisoformat(str(key.day)), {"restored": amount.cost_usd}
    return table().transact(put, daily_totals.settlement(tenant, row["sk"], day, costs))


def _anonymise(tenant: str, user: str | None) -> Iterator[None]:
    now = time.time()
    times = {"erased_at": Decimal(str(now)), "expires_at": int(now) + _DAY_SECONDS}
    table().write(dynamodb.put({**USAGE.key(ERASED, tenant), **times}))
    for row in USAGE.query(table(), tenant, ROW):
        if (named := Key.of(tenant, row).user) is not None and user in (None, named):
            _anonymise_row(tenant, USAGE.key(row["sk"], tenant))
            yield


def _anonymise_row(tenant: str, key: dict[str, str]) -> None:
    for _ in retrying(seconds=10):
        if (row := table().get(key)) is None:
            return
        # A row from before ratings were counted lacks some of the numbers.
        amount = Amount.parse(row)
        unchanged = " AND ".join(
            f"(#{name} = :{name} OR attribute_not_exists(#{name}))" for name in amount.numbers
        )
        names = {f"#{name}": name for name in amount.numbers}
        removal = dynamodb.delete(key, unchanged, names=names, **amount.numbers)
        if table().transact(removal, _to_erased(Key.of(tenant, row), amount)):
            return
    raise StoreUnavailableError("A row of usage kept changing. Try again.")


def _to_erased(key: Key, amount: Amount) -> Action:
    """A negative `amount` needs as much to have been erased here, and not in another stack."""
    moved: Json = dict(zip(_ERASED_HERE, (amount.cost_usd, amount.turns), strict=True))
    takes = amount.turns < 0 or amount.cost_usd < 0
    enough = " AND ".join(f"#{name} >= :least_{name}" for name in moved) if takes else ""
    least = {f"least_{name}": -it for name, it in moved.items() if takes}
    return addition(key._replace(user=None), ERASED, amount.numbers | moved, enough, **least)


KIND = Kind(name="usage", partitions=(USAGE,), listed=_listed, restore=_restore, erase=_anonymise)
