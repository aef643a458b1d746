"""What the shop's backend asks of Baton. Each customer is a tenant."""

from baton import Client, Session
from baton_client.models import Schedule

from .shop import Account

MONTHLY_BUDGET_USD = 20
NIGHTLY_PROMPT = "Report on the last day's refunds."
SAMPLE_ORDERS = [("A1", "Printer paper", 18_00), ("A2", "Standing desk", 420_00)]


def onboard(client: Client, account: Account) -> Schedule:
    """Give a customer sample orders, a budget and a nightly digest. A repeat adds nothing."""
    for order in SAMPLE_ORDERS:
        account.add_order(*order)
    client.set_budget(MONTHLY_BUDGET_USD, "month")
    return client.create_schedule(
        NIGHTLY_PROMPT, cron="0 2 * * *", agent="digest", idempotency_key="nightly-digest"
    )


def open_chat(client: Client, user: str, page: str) -> Session:
    """A chat beside a page of the shop's site."""

    # A client tool: it runs here, in the process that knows what is on the screen.
    def current_page() -> str:
        """Say which page the buyer is looking at. Use it when they say "this order"."""
        return page

    return client.create_session(agent="support", user=user, tools=[current_page])
