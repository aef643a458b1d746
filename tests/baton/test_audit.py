"""`baton audit`, and what the commands that erase, back up and restore do with the trail."""

import json
import os
import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.kit.director import call
from tests.kit.rig import eventually


@pytest.fixture
def connection(connection):
    return connection | {"BATON_TENANT": str(uuid.uuid4())}


def rows(done):
    """Below the headings, each split at the gaps between its cells."""
    return [re.split(r"  +", line) for line in done.stdout.splitlines()[1:]]


def test_who_allowed_which_tool_is_found_after_a_purge(rig, command, client):
    session, ann = client.create_session(user="ann"), ("--as-user", "ann")
    turn = rig.run(session, call("mcp__kit__deploy", log=os.devnull), "Done.")
    command("approve", session.id, "--call", turn.pending.tool_use_id, *ann)
    session.wait(turn)
    command("sessions", "delete", session.id, "--purge", "--yes", *ann)
    client.put_secret("key", "value")

    secret, _, decision = json.loads(command("audit", "--json").stdout)
    assert [it[1:] for it in rows(command("audit", "--session", session.id))] == [
        ["deletion", "purged", "user: ann", decision["principal"], session.id],
        ["decision", "allowed", "user: ann", decision["principal"], session.id, "mcp__kit__deploy"],
    ]
    [newest] = rows(command("audit", "--limit", "1"))
    assert newest[0] == secret["at"][:19].replace("T", " ")
    assert newest[1:] == ["secret", "set", "staff", secret["principal"], secret["target"]]

    day = datetime.fromisoformat(decision["at"]).astimezone(UTC).date()
    assert len(rows(command("audit", "--user", "ann", "--from", day))) == 2
    assert rows(command("audit", "--to", day - timedelta(1))) == []
    assert rows(command("audit", "--from", day + timedelta(2))) == []
    assert "operator" in command("audit", *ann, code=5).stderr
    assert "empty" in command("audit", "--session", "", code=2).stderr


def test_no_name_in_the_trail_can_work_the_terminal_or_add_a_row(command, client):
    name = "eve\x1b[2J\n\u202e[red]"
    client.create_session().share(name)
    command("audit", "--as-user", "mal\x9b\u202e", code=5)
    refusal, share = rows(command("audit"))
    assert refusal[1:4] == ["refusal", "operator_required", r"user: mal\x9b\u202e"]
    assert share[-1] == r"(eve\x1b[2J \u202e[red])"


def test_a_restored_item_is_marked(command, client):
    client.put_secret("key", "value")
    command("backup", "copy")
    other = {"BATON_TENANT": str(uuid.uuid4())}
    command("restore", "copy", env=other)
    actions = {it[1] for it in rows(command("audit", env=other))}
    assert actions == {"secret (restored)", "backup (restored)", "restore"}


def test_an_erasure_names_what_it_keeps(rig, command, client, connection):
    session = client.create_session(members=["ann", "bo"])
    command("run", rig.plan(), "--resume", session.id, "--as-user", "ann")
    command("audit", "--as-user", "ann", code=5)
    erase = "erase", connection["BATON_TENANT"], "--yes", "--user"
    said = command(*erase, "ann").stdout
    assert f"\n  {session.id}\n" in said
    assert all(it in said for it in ("trail stays", "sessions redact", "--purge"))
    assert "redact" not in command(*erase, "bo").stdout
    eventually(lambda: not re.search(r"\bann\b", command("audit").stdout))
    assert "user: erased-" in command("audit").stdout
