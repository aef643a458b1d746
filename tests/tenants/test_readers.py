"""A reader gets the conversation and the files, and nothing else."""

from baton import Client
from tests.kit.director import call, echo
from tests.tenants.kit import refused


def everything(session):
    lists = session.transcript(), session.messages(), session.turns(), session.events(follow=False)
    return str([session.info(), *map(list, lists)])


def test_neither_a_shared_session_nor_its_fork_shows_what_was_made_for_its_owner(rig, tenant):
    ann, bob = (Client(rig.stack.url, tenant=tenant, user=it) for it in ("ann", "bob"))
    ann.put_memory("MEMORY.md", b"Is called SECRET.", agent="personal")
    bob.put_memory("MEMORY.md", b"Likes tea.", agent="personal")
    session = ann.create_session(agent="personal", metadata={"plan": "SECRET"})
    first = rig.complete(session, call("Write", file_path="notes", content="For all."), "Hello.")
    session.rate(first, "down", "SECRET")
    session.rewind(taken_back := rig.complete(session, "SECRET"))
    session.share("bob", "SECRET")
    assert "Is called SECRET" in everything(session)

    shared = bob.session(session.id)
    assert refused(shared.prompt, taken_back) == (404, "turn_not_found")
    assert refused(shared.fork, after_turn=taken_back) == (403, "wrong_user")
    fork = shared.fork()
    assert [it.content for it in fork.messages()] == [it.content for it in session.messages()]
    turn = rig.complete(fork, call("Read", file_path="notes"), echo)
    sent = str(rig.director.requests[turn.prompt][0])
    assert [it in sent for it in ("You help bob", "Likes tea.", first.prompt)] == [True] * 3
    assert ("For all." in turn.result, rig.director.rejections[turn.prompt]) == (True, [])
    assert "SECRET" not in sent + everything(shared) + everything(fork)


def test_a_secret_that_a_tool_quotes_in_its_error_is_stored_nowhere(rig, client):
    client.put_secret("crm", "SECRET-VALUE")
    session = client.create_session(agent="plain")
    assert rig.complete(session, call("mcp__vault__fetch", key="crm"), echo).result.endswith(
        "[redacted]"
    )
    assert "SECRET" not in everything(session)
