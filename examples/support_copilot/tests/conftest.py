"""One stack and one desk serve all the tests. Each test is a new customer, and so starts empty."""

import base64
import secrets
import socket
from pathlib import Path
from threading import Thread

import pytest
import uvicorn

from baton.testing import deployed

from ..customers import onboard
from ..desk import desk
from ..shop import Account

KEY = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return str(tmp_path_factory.mktemp("shop") / "shop.db")


@pytest.fixture(scope="module")
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


@pytest.fixture(scope="module")
def hooks(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/hooks"


@pytest.fixture(scope="module")
def copilot(database, listener, hooks):
    definition, env = Path(__file__).parents[1], {"SHOP_DB": database}
    with deployed(definition, env=env, webhook=hooks, webhook_secret=KEY) as running:
        server = uvicorn.Server(uvicorn.Config(desk(running.url, KEY, database), log_config=None))
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield running
        server.should_exit = True
        thread.join()


@pytest.fixture
def account(database):
    return Account(f"customer-{secrets.token_hex(4)}", database)


@pytest.fixture
def client(copilot, account):
    client = copilot.client(account.customer)
    onboard(client, account)
    return client
