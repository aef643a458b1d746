"""A backup in version 1 of the format restores in every later release. Never regenerate it.

backup_1.json has the text of each file of a backup of the tenant in version_2.json.
"""

import json
import re
from pathlib import Path

from baton import Client, backups
from baton.local.stack import STORAGE
from tests.formats.stored import cut_to, load

HERE = Path(__file__).parent


def test_it_restores_and_every_route_answers_as_the_original_did(rig, tmp_path):
    for name, text in json.loads((HERE / "backup_1.json").read_bytes()).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    client = Client(rig.stack.url, tenant=(tenant := rig.tenant()))
    assert backups.restore(client, tmp_path, resume_schedules=True).problems == []

    def lifelong(value):
        """A restored session gets a lifetime, and the original had none."""
        return value | {"expires_at": None} if "updated_at" in value else value

    def waits(reply):
        return re.search(r'"status": "waiting"|"unfinished_turns": \["', json.dumps(reply))

    for route, old in json.loads((HERE / "version_2.json").read_bytes())["replies"].items():
        new = rig.http.get(route, headers={"X-Tenant-Id": tenant}).json(object_hook=lifelong)
        if "/messages" in route or not waits(old):  # a waiting turn is restored as cancelled
            assert cut_to(new, old) == old, route
    [info] = client.sessions()
    session = client.session(info.session_id)
    _, _, third, last = session.turns()
    assert (last.status, last.pending) == ("cancelled", None)
    assert [it.path for it in session.changes(third)] == ["notes.md"]
    assert session.get_file("notes.md") == b"third\n"


def test_a_session_that_release_1_stored_is_backed_up_and_restored(rig, tmp_path):
    load("version_1", *map(rig.stack.emulator.client, ("dynamodb", "s3")), STORAGE.table_name)
    old, new = (Client(rig.stack.url, tenant=it) for it in ("auth0|abc", rig.tenant()))
    for report in (backups.back_up(old, tmp_path), backups.restore(new, tmp_path)):
        assert (report.copied, report.problems) == (1, [])

    def everything(client):
        [info] = client.sessions()
        session = client.session(info.session_id)
        files = {file.path: (file, session.get_file(file.path)) for file in session.files()}
        return info.title, files, list(session.turns()), list(session.events(follow=False))

    (*same, [turn], events), (*original, [unfinished], earlier) = everything(new), everything(old)
    assert (same, events[:-1], all(original)) == (original, earlier, True)
    assert (turn.status, turn.prompt, turn.cost_usd) == ("cancelled", "Où?", unfinished.cost_usd)
