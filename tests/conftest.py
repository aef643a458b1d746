import pytest

from baton.local.emulator import ministack
from baton.local.model import scripted_model
from lambdas.runtime import stores
from tests.kit.director import Director
from tests.kit.isolation import isolate
from tests.kit.rig import SHARED, rigged
from tests.kit.world import World

isolate()


# The longest go first and the store's short files last, so every process is busy to the end.
FIRST = ("cdk", "tests/api/test_openapi.py", "tests/console", "tests/infra")
LAST = ("tests/store_adapter", "tests/turns")
NOT_SHORT = ("test_appending.py", "test_model.py", "test_with_the_cli.py")
# `make check` leaves out what starts the local stack, the CLI, a browser, the CDK or a bundle.
SLOW_FIXTURES = {"rig", "baton", "local_url", "director", "browser", "new_app", "built"}
SLOW_FILES = (
    "examples",
    "tests/infra/test_bundles.py",
    "tests/infra/test_libraries.py",
    "tests/infra/test_permissions.py",
    "tests/infra/test_sandbox.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process. So do all that synthesize, since the CDK is slow to load."""
    with_cdk = {item.path for item in items if "new_app" in item.fixturenames}

    def group(item):
        return "cdk" if item.path in with_cdk else item.nodeid.partition("::")[0]

    def place(name):
        return (name.startswith(LAST) and not name.endswith(NOT_SHORT)) - name.startswith(FIRST)

    items.sort(key=lambda item: place(group(item)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
        if SLOW_FIXTURES.intersection(item.fixturenames) or item.nodeid.startswith(SLOW_FILES):
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except BaseException:
        if rig := getattr(item, "funcargs", {}).get("rig"):
            rig.recover()
        raise


@pytest.fixture(scope="session", autouse=True)
def _commands_reach_tmp_path(tmp_path_factory):
    SHARED.append(tmp_path_factory.getbasetemp())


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
def here(world, monkeypatch):
    """This process is a function of a stack whose storage is the world's."""
    storage = {"BATON_TABLE_NAME": world.name, "BATON_BUCKET_NAME": world.name}
    for name, value in storage.items():
        monkeypatch.setenv(name, value)
    clients = {"dynamodb": world.clients["dynamodb_client"], "s3": world.clients["s3_client"]}

    def connect(service, **_options):
        return clients.get(service) or world.emulator.client(service)

    stores.forget_clients()
    monkeypatch.setattr(stores.boto3, "client", connect)
    yield world
    stores.forget_clients()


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
