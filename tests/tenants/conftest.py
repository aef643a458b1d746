import pytest

from baton import Client
from tests.tenants.agents import SETTINGS


@pytest.fixture
def tenant(rig):
    return rig.tenant(**SETTINGS)


@pytest.fixture
def client(rig, tenant):
    return Client(rig.stack.url, tenant=tenant)
