import pytest

from baton import Client
from tests.kit.command import invoke


@pytest.fixture
def connection(rig):
    return {"BATON_URL": rig.stack.url, "BATON_TENANT": "cli"}


@pytest.fixture
def client(connection):
    return Client(connection["BATON_URL"], tenant=connection["BATON_TENANT"])


@pytest.fixture
def session(client):
    return client.create_session()


@pytest.fixture
def command(connection, tmp_path):
    """Runs `baton` in an empty directory, checks its exit code, and gives the finished process."""

    def run(*arguments, code=0, env=None, **options):
        done = invoke(*arguments, env=connection | (env or {}), cwd=tmp_path, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done

    return run
