import pytest

from baton.local.emulator import ministack
from baton.local.model import scripted_model
from tests.kit.director import Director
from tests.kit.isolation import isolate
from tests.kit.rig import rigged
from tests.kit.world import World

isolate()


def pytest_collection_modifyitems(items):
    """The store's short files go last, where they keep every process busy to the end."""
    items.sort(key=lambda item: item.path.parent.name == "store_adapter")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except BaseException:
        if rig := getattr(item, "funcargs", {}).get("rig"):
            rig.recover()
        raise


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def emulator(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack")) as running:
        yield running


@pytest.fixture
def world(emulator):
    return World(emulator)


@pytest.fixture
def director():
    return Director()


@pytest.fixture
def model_url(director):
    with scripted_model(director) as url:
        yield url


@pytest.fixture(scope="session")
def rig():
    """The local stack, with the kit's agent and a shell that needs no approval."""
    with rigged(agent_module="tests.kit.agent", allowed_tools=("Bash",)) as running:
        yield running


@pytest.fixture
def session(rig):
    return rig.session()
