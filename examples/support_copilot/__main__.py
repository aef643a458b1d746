"""The shop's backend, as three commands."""

import sys
from typing import Annotated

import typer
import uvicorn

from baton import BatonError, Client

from . import customers
from .desk import desk
from .shop import Account

LOCAL_URL = "http://127.0.0.1:8765"

Url = Annotated[str, typer.Option(envvar="BATON_URL")]
Customer = Annotated[str, typer.Option(envvar="BATON_TENANT")]
Database = Annotated[str, typer.Option(envvar="SHOP_DB")]

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def onboard(customer: Customer, database: Database, url: Url = LOCAL_URL) -> None:
    """Give a customer sample orders, a budget and a nightly digest."""
    with Client(url, tenant=customer) as client:
        nightly = customers.onboard(client, Account(customer, database))
    print(f"The digest is schedule {nightly.schedule_id}, and next runs at {nightly.next_at}.")


@app.command()
def ask(
    prompt: str, customer: Customer, user: str = "buyer", page: str = "/", url: Url = LOCAL_URL
) -> None:
    """Ask the copilot, as a buyer who is looking at a page."""
    with Client(url, tenant=customer) as client:
        turn = customers.open_chat(client, user, page).run(prompt)
    if turn.error:
        sys.exit(turn.error.message)
    print("That waits for the staff's approval." if turn.pending else turn.result)


@app.command("desk")
def serve_desk(
    key: Annotated[str, typer.Option(envvar="WEBHOOK_KEY")],
    database: Database,
    port: int = 9000,
    url: Url = LOCAL_URL,
) -> None:
    """Receive Baton's webhooks, and print each new ticket."""
    uvicorn.run(desk(url, key, database), host="127.0.0.1", port=port, access_log=False)


if __name__ == "__main__":
    try:
        app()
    except BatonError as error:
        sys.exit(str(error))
