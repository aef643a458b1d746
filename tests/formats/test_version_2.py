"""What release 2 stored opens in every later one. Never regenerate version_2.json.

It holds one tenant, written by release 2's code with made-up entries, and its API's replies.
The session has a finished turn, a rewound one, one more that finished and one that waits.
"""

import pytest

from baton import Client
from baton.local.stack import STORAGE
from tests.formats.stored import cut_to, load
from tests.kit.director import call, echo
from tests.kit.rig import PATIENCE

TENANT = "format-2"


@pytest.fixture(scope="module")
def replies(rig):
    clients = map(rig.stack.emulator.client, ("dynamodb", "s3"))
    return load("version_2", *clients, STORAGE.table_name)["replies"]


def test_every_route_answers_as_release_2_did(rig, replies):
    for route, old in replies.items():
        new = rig.http.get(route, headers={"X-Tenant-Id": TENANT}).raise_for_status().json()
        assert cut_to(new, old) == old, route


def test_its_content_keys_and_snapshots_still_work_and_it_goes_on(rig, replies):
    client = Client(rig.stack.url, tenant=TENANT)
    session = client.session(replies["/sessions"]["items"][0]["session_id"])
    assert (session.get_file("notes.md"), client.budget().limit_usd) == (b"third\n", 50)
    memory = rig.http.get("/memory/MEMORY.md?user=Zoë", headers={"X-Tenant-Id": TENANT})
    assert memory.content == b"Likes tea."

    _, _, third, waiting = session.turns()
    assert session.wait(session.cancel(waiting), timeout=PATIENCE).status == "cancelled"
    session.rewind(third)
    prompt = rig.plan(call("Read", file_path="link"), echo)
    assert "first" in session.run(prompt, timeout=PATIENCE).result
    assert "Here." in rig.director.saw(prompt)
    assert "Rewound." not in rig.director.saw(prompt)
    assert session.get_file("in/é.txt") == b"uploaded"
