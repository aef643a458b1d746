"""Usage and budgets as the turns' changes move them, against a real table."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pytest

from lambdas.runtime.stores import store_for
from lambdas.service.access.caller import Caller
from lambdas.service.access.permissions import Role
from lambdas.service.budget import remove_limit, set_limit
from lambdas.tenants import daily_totals, usage
from lambdas.tenants.budget import BudgetStore, Limit
from lambdas.turns import changes
from lambdas.turns.layout import Move
from lambdas.turns.models import Usage
from lambdas.turns.queue import RefusedError
from lambdas.turns.states import Status
from tests.tenants.kit import Desk

pytestmark = pytest.mark.usefixtures("here")


def report(by="user", first=date.min, last=date.max, tenant="acme"):
    sums = usage.report([tenant], first, last, by)
    return {
        getattr(key, by): (it.turns, float(it.cost_usd), it.usage.input_tokens) for key, it in sums
    }


def spent(period="month"):
    return float(BudgetStore(store_for("acme")).standing(Limit(None, period)).spent)


@pytest.fixture
def on(monkeypatch):
    """Sets the day."""

    def set_day(day):
        for module in (daily_totals, usage):
            monkeypatch.setattr(module, "today", lambda: date.fromisoformat(day))

    set_day("2031-05-15")
    return set_day


def test_usage_is_grouped_by_day_agent_and_user(on, monkeypatch):
    monkeypatch.setenv("BATON_AGENTS", "first,x")
    odd = "a/b \ud800 #0"
    for day, agent, user in [("04-30", None, "ann"), ("05-01", "x", "ann"), ("05-01", "x", odd)]:
        on(f"2031-{day}")
        Desk(agent=agent, user=user).spend(0.1, tokens=5)
    Desk(agent="first").spend(0.2)
    Desk("acme2", user="ann").spend(7)
    assert report("day") == {"2031-04-30": (1, 0.1, 5), "2031-05-01": (3, 0.4, 10)}
    assert report("agent") == {"default": (1, 0.1, 5), "first": (1, 0.2, 0), "x": (2, 0.2, 10)}
    assert report("user") == {None: (1, 0.2, 0), "ann": (2, 0.2, 10), odd: (1, 0.1, 5)}
    assert report("user", date(2031, 4, 30), date(2031, 4, 30)) == {"ann": (1, 0.1, 5)}


def test_usage_equals_the_turns_through_faults_and_repeats(here, on):
    chance, desks = random.Random(13), [Desk(user="ann") for _ in range(4)]
    faults = [None] * 6 + ["lost_reply", "conflict", "throttle"]
    here.faults.choose = lambda _operation: chance.choice(faults)

    def live(desk):
        turns = []
        for _ in range(3):
            turn, usd = desk.start(), 0
            for _ in range(2):  # the CLI's total may correct an estimate downwards
                usd = round(max(usd + chance.uniform(-0.01, 0.1), 0), 9)
                desk.repository.apply(changes.hand_over, turn.turn_id, cost_usd=usd)
                desk.repository.apply(
                    changes.crash, turn.turn_id, "", invocation=0, seconds=1, limit=9
                )
            desk.finish(turn, usd + 0.125, tokens=3)
            turns.append(desk.finish(turn, 99))  # too late
        return turns

    with ThreadPoolExecutor(4) as pool:
        turns = [turn for each in pool.map(live, desks) for turn in each]
    total = float(sum(daily_totals.dollars(turn.cost_usd) for turn in turns))
    assert report() == {"ann": (12, total, 36)}
    assert spent() == total


def test_a_turn_that_costs_nothing_still_counts():
    desk = Desk()
    host = desk.start()
    desk.repository.apply(changes.cancel, desk.accept().turn_id)
    steering = desk.accept(when_busy="steer")
    desk.repository.apply(changes.join, host.turn_id)
    desk.repository.apply(
        changes.finish, host.turn_id, Status.COMPLETED, heard=[steering.turn_id], cost_usd=1
    )
    assert report() == {None: (3, 1, 0)}


def test_a_turn_writes_usage_once_and_a_report_is_one_request(here):
    desk = Desk(user="ann")
    ledger, turn = desk.repository.ledger(), desk.start()
    assert usage.actions("acme", desk.id, ledger, [Move(None, turn)]) == []
    done = desk.finish(turn, 1)
    assert len(usage.actions("acme", desk.id, ledger, [Move(turn, done)])) == 2
    desk.repository.apply(changes.rewind, turn.turn_id)
    assert list(store_for("acme").blocking.erase()) == [1]
    here.faults.calls.clear()
    assert report() == {"ann": (1, 1, 0)}
    assert here.faults.calls == ["Query"]


def test_a_report_of_too_many_rows_is_refused(monkeypatch):
    monkeypatch.setattr(usage, "MAX_ROWS", 1)
    Desk(user="ann").spend(1)
    assert list(report()) == ["ann"]
    Desk(user="bob").spend(1)
    with pytest.raises(RefusedError, match="fewer days"):
        report()


@pytest.mark.parametrize(
    ("period", "today", "first", "following"),
    [
        ("day", "2031-12-31", "2031-12-31", "2032-01-01"),
        ("month", "2031-12-31", "2031-12-01", "2032-01-01"),
        ("month", "2031-01-31", "2031-01-01", "2031-02-01"),
        ("month", "2032-02-29", "2032-02-01", "2032-03-01"),
    ],
)
def test_a_period_is_a_utc_day_or_month(period, today, first, following):
    days = Limit(Decimal(1), period).days(date.fromisoformat(today))
    assert tuple(map(str, days)) == (first, following)


def test_a_budget_counts_only_its_own_period(on):
    for day, usd in [("04-30", 1), ("05-01", 2), ("05-31", 4)]:
        on(f"2031-{day}")
        Desk().spend(usd)
    assert (spent("day"), spent("month")) == (4, 6)
    budget = BudgetStore(store_for("acme"))
    budget.set(6, "month")
    assert budget.failure().code == "budget_exhausted"
    on("2031-06-01")
    assert budget.failure() is None


def test_a_tenants_own_limit_replaces_the_default(monkeypatch):
    budget = BudgetStore(store_for("acme"))
    assert (budget.limit(), budget.failure()) == (Limit(None), None)
    monkeypatch.setenv("BATON_TENANT_BUDGET_USD", "0")
    assert budget.failure()
    budget.set(0.5, "day")
    assert (budget.limit(), budget.failure()) == (Limit(Decimal("0.5"), "day"), None)
    budget.delete()
    assert budget.limit() == Limit(Decimal(0), "month")


def test_eight_turns_pass_the_limit_by_at_most_one_reply_each(on):
    reply, limit = 0.125, 3
    BudgetStore(store_for("acme")).set(limit, "month")

    def run(desk):
        turn = desk.start()
        check, usd = desk.budget_check(turn), 0
        while check.check(usd) is None:
            usd += reply
        return desk.finish(turn, usd).cost_usd

    with ThreadPoolExecutor(8) as pool:
        total = sum(pool.map(run, [Desk() for _ in range(8)]))
    assert limit <= total <= limit + 8 * reply
    assert spent() == total


def test_a_reply_costs_one_write_under_a_budget_and_none_without(here):
    desk = Desk()
    check = desk.budget_check(desk.start())
    here.faults.calls.clear()
    check.check(1)
    assert here.faults.calls == ["GetItem"]
    BudgetStore(store_for("acme")).set(9, "day")
    here.faults.calls.clear()
    check.check(2)
    check.check(2)
    assert here.faults.calls == ["GetItem", "UpdateItem", "Query"]


def test_a_crashed_or_superseded_invocation_is_counted_once(on):
    BudgetStore(store_for("acme")).set(9, "month")
    desk = Desk()
    turn = desk.start()
    slow, successor = desk.budget_check(turn), desk.budget_check(turn)
    slow.check(1)
    successor.check(3)  # it found the first reply in the transcript
    slow.abandon(desk.handle.records, turn, 1, Usage())
    assert spent() == 3
    desk.finish(turn, 4)
    slow.check(2)
    slow.abandon(desk.handle.records, turn, 2, Usage())
    assert (spent(), report()) == (4, {None: (1, 4, 0)})


def test_deleting_a_session_in_mid_turn_refunds_nothing(here, on):
    BudgetStore(store_for("acme")).set(9, "month")
    desk = Desk(user="ann")
    turn = desk.repository.apply(changes.hand_over, desk.start().turn_id, cost_usd=1)
    check = desk.budget_check(turn)
    check.check(2)
    assert list(store_for("acme").blocking.erase()) == [1]
    assert spent() == 3
    check.abandon(desk.handle.records, turn, 3.5, Usage(input_tokens=7))
    assert (spent(), report()) == (3.5, {"ann": (1, 3.5, 7)})


def test_an_operator_lowers_the_budget_and_only_staff_lift_it(here, monkeypatch):
    def limit():
        return BudgetStore(store_for("acme")).limit()

    def is_refused(usd, period="month"):
        with pytest.raises(RefusedError) as refusal:
            set_limit(operator, usd, period)
        return refusal.value.code == "budget_ceiling"

    staff, operator = (Caller("acme", "", role) for role in (Role.STAFF, Role.OPERATOR))
    monkeypatch.setenv("BATON_TENANT_BUDGET_USD", "100")
    assert set_limit(operator, 1e6, "month") == (1e6, "month"), "the deployment names no staff"
    jwt = {"AUTH": "jwt", "JWT_ISSUER": "https://id.test", "JWT_AUDIENCE": "a"}
    for name, value in {**jwt, "JWT_STAFF_CLAIM": "role:staff"}.items():
        monkeypatch.setenv(f"BATON_{name}", value)
    assert is_refused(101)
    assert is_refused(100, "day")
    assert set_limit(operator, 40, "month") == limit() == (40, "month")
    remove_limit(operator)
    assert limit() == (100, "month")
    set_limit(staff, 20, "day")
    set_limit(operator, 5, "day")
    assert (limit(), is_refused(21, "day"), is_refused(20)) == ((5, "day"), True, True)
    remove_limit(operator)
    assert limit() == (20, "day"), "removing their own limit does not remove staff's"
    remove_limit(staff)
    assert limit() == (100, "month")
