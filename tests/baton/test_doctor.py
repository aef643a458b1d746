import re

import pytest

from baton.local.model import Reply
from tests.kit.rig import rigged


@pytest.fixture(scope="module")
def rig():
    with rigged(environment={"BATON_ANTHROPIC_SECRET": "baton/key"}) as running:
        yield running


def test_doctor_names_each_usual_fault_until_none_is_left(rig, command, client):
    assert "Missing secret" in command("doctor", code=1).stdout
    secrets = rig.stack.emulator.client("secretsmanager")
    secrets.create_secret(Name="baton/key", SecretString="a-key\n")

    rig.director.otherwise = Reply("You have no access.", status=403)
    assert "No model access" in command("doctor", code=1).stdout

    rig.trap("api", "denied", "TransactWriteItems")
    assert "Missing permission" in command("doctor", code=1).stdout

    rig.director.otherwise = lambda request: re.search(r"baton-\w{6}\b(?=\. Reply)", str(request))[
        0
    ]
    assert "the second turn resumed the first" in command("doctor").stdout
    assert list(client.sessions()) == []
