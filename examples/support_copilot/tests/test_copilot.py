import json
import time
from pathlib import Path

import httpx
import pytest

from baton import ApiError
from baton.testing import call, echo, results

from ..customers import NIGHTLY_PROMPT, onboard, open_chat
from ..shop import Account, RefundError


def refund(order_id, cents):
    return call("mcp__shop__refund", order_id=order_id, cents=cents)


def paid(account):
    return [(each["order_id"], each["cents"]) for each in account.refunds()]


def first_ticket(account):
    give_up = time.monotonic() + 60
    while not account.tickets() and time.monotonic() < give_up:
        time.sleep(0.05)
    return account.tickets()[0]


def test_a_large_refund_waits_for_an_operator_even_in_parts(copilot, client, account):
    copilot.model.on("The desk is scratched", refund("A2", 30_00), refund("A2", 40_00), echo)
    chat = open_chat(client, "buyer", "/")

    turn = chat.run("The desk is scratched")
    assert turn.pending.approvers == "operator"
    assert paid(account) == [("A2", 30_00)]
    assert f"baton approve {chat.id} --call {turn.pending.tool_use_id}" in first_ticket(account)

    turn = chat.wait(chat.allow(turn, input={"order_id": "A2", "cents": 25_00}, by="support-lead"))
    assert turn.approvals[0].by == "support-lead"
    assert paid(account) == [("A2", 30_00), ("A2", 25_00)]


def test_a_customer_reaches_only_its_own_orders(copilot, client, database):
    other = Account("another-customer", database)
    other.add_order("B1", "Stapler", 9_00)
    copilot.model.on("Refund B1", call("mcp__shop__orders"), refund("B1", 9_00), echo)

    turn = open_chat(client, "buyer", "/").run("Refund B1")

    listed = json.loads(results(copilot.model.requests[-1])[0])
    assert [order["order_id"] for order in listed] == ["A1", "A2"]
    assert "There is no order B1." in turn.result
    assert paid(other) == []


def test_the_copilot_asks_the_client_what_is_on_screen(copilot, client):
    copilot.model.on("this order", call("mcp__client__current_page"), echo)
    assert (
        open_chat(client, "buyer", "/orders/A2").run("Where is this order?").result == "/orders/A2"
    )


def test_the_nightly_digest_reaches_the_desk_and_counts_against_the_budget(
    copilot, client, account
):
    account.refund("A1", 5_00, key="earlier")
    copilot.model.on(NIGHTLY_PROMPT, call("mcp__shop__refunds"), echo)
    onboard(client, account)  # a repeat makes no second schedule
    [nightly] = client.schedules()

    client.run_schedule(nightly.schedule_id)
    assert json.loads(first_ticket(account)) == account.refunds()

    budget = client.budget()
    assert 0 < budget.spent_usd < budget.limit_usd
    client.set_budget(budget.spent_usd / 2)
    with pytest.raises(ApiError) as refusal:
        open_chat(client, "buyer", "/").send("Hello")
    assert refusal.value.code == "budget_exhausted"


@pytest.mark.usefixtures("copilot")
@pytest.mark.parametrize("signature", ["v1,AAAA", "nonsense"])
def test_the_desk_refuses_what_baton_did_not_sign(hooks, signature):
    headers = {"webhook-id": "1", "webhook-timestamp": str(int(time.time()))}
    response = httpx.post(hooks, json={}, headers=headers | {"webhook-signature": signature})
    assert response.status_code == 401


def test_a_refund_that_a_crash_cuts_off_is_paid_once(baton, account):
    copilot = baton(Path(__file__).with_name("crashing.py"), env={"SHOP_DB": account.database})
    account.add_order("A3", "Lamp", 90_00)
    copilot.model.on("Refund half", refund("A3", 45_00), refund("A3", 45_00), echo)

    turn = copilot.session(tenant=account.customer).run("Refund half of the lamp")

    assert "unknown" in results(copilot.model.requests[-1])[0]
    assert turn.result == "Refunded 4500 cents on A3."
    assert paid(account) == [("A3", 45_00)]


@pytest.mark.parametrize("cents", [-1, 0, 8_01])
def test_no_refund_passes_what_is_left_of_an_order(account, cents):
    account.add_order("A1", "Printer paper", 18_00)
    account.refund("A1", 10_00, key="first")
    with pytest.raises(RefundError, match="has 800 left"):
        account.refund("A1", cents, key="second")
