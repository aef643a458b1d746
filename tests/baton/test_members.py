"""Keys, and sessions with members, from the command line."""

import json
import os
import uuid

import pytest

from baton import Client
from tests.kit.director import call


@pytest.fixture
def connection(connection):
    return connection | {"BATON_TENANT": str(uuid.uuid4())}


def test_a_key_finds_its_session_again_and_each_turn_names_its_poster(rig, command, client):
    new = "--key", "thread-1", "--member", "ann", "--member", "bo"
    session_id = json.loads(command("run", rig.plan(), *new, "--json").stdout)["session_id"]
    assert session_id in command("chat", "--key", "thread-1", "--metadata", "topic=tea").stdout
    assert [(it.key, it.metadata) for it in client.sessions()] == [("thread-1", {"topic": "tea"})]
    assert "--key" in command("chat", "--key", "thread-1", "--continue", code=2).stderr

    command("run", rig.plan(), "--resume", session_id, "--as-user", "ann")
    shown = command("sessions", "show", session_id).stdout
    assert "key thread-1, members ann, bo" in shown
    assert shown.index("\noperator> ") < shown.index("\nann> ")
    _, first, second = command("sessions", "turns", session_id).stdout.splitlines()
    assert (first.split()[3], second.split()[3]) == ("completed", "ann")


def test_members_are_set_listed_and_cleared(command, session):
    members = "sessions", "members", session.id
    assert command(*members, "--json").stdout == "null\n"
    command(*members, "ann", "bo\x1b[2J")
    assert command(*members).stdout == "ann\nbo\\x1b[2J\n"
    assert session.id in command("sessions", "list", "--shared", "--as-user", "ann").stdout
    assert "operator" in command(*members, "cy", "--as-user", "ann", code=5).stderr
    assert "not both" in command(*members, "ann", "--clear", code=2).stderr
    command(*members, "--clear")
    assert session.info().members == []
    assert "members none" in command("sessions", "show", session.id).stdout


def test_a_chat_asks_a_member_only_what_is_theirs_to_answer(rig, command, client, connection):
    session = client.create_session(members=["ann", "bo"])
    with Client(client.url, tenant=connection["BATON_TENANT"], user="ann") as ann:
        turn = rig.run(ann.session(session.id), call("mcp__kit__deploy", log=os.devnull), "Done.")

    def chat(user, typed):
        return command("chat", "--resume", session.id, "--as-user", user, input=typed)

    said = chat("bo", "").stdout
    assert "A turn by ann is waiting" in said
    assert "Allow?" not in said
    assert "only an operator can allow a tool for the session" in chat("ann", "always\ny\n").stdout
    assert (session.turn(turn.turn_id).result, session.info().remembered) == ("Done.", [])
    refused = chat("bo", "/rewind\n")
    assert "Only the poster" in refused.stderr
    assert "To go on" in refused.stdout
