import inspect
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal

from baton_client import AsyncClient, AsyncSession, Client
from tests.client.peer import serving


class Awaited:
    """Runs an async client's methods in an event loop, so that one test serves every client."""

    def __init__(self, portal, target):
        self._portal = portal
        self._target = target

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return (lambda *a, **k: self._settled(found(*a, **k))) if inspect.ismethod(found) else found

    def _settled(self, result):
        if inspect.isasyncgen(result):
            return self._items(result)
        if inspect.iscoroutine(result):
            result = self._portal.call(lambda: result)
        return Awaited(self._portal, result) if isinstance(result, AsyncSession) else result

    def _items(self, items):
        async def following():
            return await anext(items, None)

        while (item := self._portal.call(following)) is not None:
            yield item


@pytest.fixture(params=["blocking", "asyncio", "trio"])
def connect(request):
    """Makes clients of each kind in turn."""
    with ExitStack() as stack:
        blocking = request.param == "blocking"
        portal = None if blocking else stack.enter_context(start_blocking_portal(request.param))

        def make(*arguments, **options):
            made = (Client if blocking else AsyncClient)(*arguments, **options)
            client = made if blocking else Awaited(portal, made)
            stack.callback(client.close)
            return client

        yield make


@pytest.fixture
def peer():
    with serving() as running:
        yield running
