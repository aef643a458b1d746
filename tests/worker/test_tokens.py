"""A user's own tokens and follow-ups, as a factory and a tool reach them."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from baton import Client
from baton.local.model import Reply
from baton.local.oauth import oauth_provider
from baton.local.stack import connection_settings
from tests.data.test_redaction import stored
from tests.kit.director import call, echo
from tests.kit.rig import PATIENCE, eventually, lines
from tests.worker.conftest import SHOP, told

LEAK = call("mcp__shop__leak", log="never-written")


@pytest.fixture(scope="module")
def provider():
    with oauth_provider() as running:
        yield running


@pytest.fixture(scope="module")
def client(rig, provider):
    environment = connection_settings(rig.stack.emulator, ["github"]).environment()
    environment["OAUTH"] = json.dumps([provider.token_url, provider.client_id, "oauth-secret"])
    client = Client(rig.stack.url, tenant=rig.tenant(environment=environment, **SHOP))
    client.put_secret("oauth-secret", provider.client_secret)
    return client


def session_of(client, user, **wishes):
    return client.create_session(agent="tailored", user=user, metadata=wishes)


def test_a_missing_connection_fails_the_turn_from_a_factory_or_a_tool(rig, client):
    for session in (session_of(client, "bob", token=True), session_of(client, "bob")):
        error = rig.run(session, LEAK, "never").error
        assert (error.code, "'github'" in error.message) == ("not_connected", True)


@pytest.mark.parametrize("in_the_factory", [True, False])
def test_an_outage_delays_the_turn_and_the_refreshed_token_is_stored_nowhere(
    rig, client, provider, in_the_factory, log
):
    issued = provider.issue("ada", 1)
    client.put_connection("github", user="ada", **issued)
    session = session_of(client, "ada", **({"token": True} if in_the_factory else {}))
    leak = call("mcp__shop__leak", log=str(log))
    provider.down = True
    turn = session.send(prompt := rig.plan(leak, leak, echo))
    assert eventually(lambda: session.turn(turn.turn_id).delay_reason) == "provider_unavailable"
    provider.down = False
    turn = session.wait(turn, timeout=PATIENCE)
    assert (turn.result, turn.failed_attempts) == ("Bad token: [redacted]", 0)
    assert ("may be made again" in told(session, "tool_result", "text")[0]) != in_the_factory

    token = log.read_text()
    assert token != issued["access_token"]
    stored = f"{list(session.transcript())} {list(session.events(follow=False))}"
    assert token not in stored + rig.director.saw(prompt) + rig.stack.log.read_text()


def test_a_tool_arranges_a_follow_up_or_is_told_why_it_cannot(rig, shop, tailored):
    at = datetime.now(UTC) + timedelta(days=1)
    naive = call("mcp__shop__remind", at=at.replace(tzinfo=None).isoformat())
    rig.complete(session := tailored(), naive, call("mcp__shop__remind", at=at.isoformat()), "ok")
    refusal, schedule_id = told(session, "tool_result", "text")
    assert "time zone" in refusal
    [schedule] = eventually(lambda: list(shop.schedules(session_id=session.id)))
    assert (schedule.schedule_id, schedule.prompt) == (schedule_id, "Look again.")


def test_a_token_that_the_model_reads_from_a_file_is_stored_nowhere(rig, client, log):
    token = "gho_first half and-second half"  # with spaces, the model streams it in pieces
    client.put_connection("github", user="eve", access_token=token)
    session = session_of(client, "eve", gates=["mcp__shop__refund"])
    read = call("Read", file_path="netrc")
    refund = "mcp__shop__refund", {"amount": 1, "log": str(log), "note": token}
    told_of_it = Reply(f"It is {token}, gho_", calls=[refund], note=token, seconds_per_word=0.01)
    waiting = rig.run(session, call("mcp__shop__log_in"), read, told_of_it, "done")
    assert waiting.pending.input["note"] == "[redacted]"
    assert "".join(told(session, "text_delta", "text")) == "It is [redacted], gho_"
    assert session.wait(session.allow(waiting), timeout=PATIENCE).result == "done"
    assert "password [redacted] end" in rig.complete(session, read, echo).result
    assert not any(b"half" in it for it in stored(rig, session))
    assert rig.director.rejections[waiting.prompt] == []


def test_a_call_that_raised_keeps_its_key_even_across_a_wait(rig, tailored, log):
    """It may have had its effect before it raised."""
    query, gated = call("mcp__shop__query", log=str(log)), call("mcp__shop__whoami")

    def failing(_request):
        Path(f"{log}.fault").touch()
        return query

    Path(f"{log}.done").write_text("rows")
    session = tailored(gates=["mcp__shop__whoami"])
    waiting = rig.run(session, failing, failing, gated, query, query, "done")
    session.wait(session.allow(waiting), timeout=PATIENCE)
    *same, new = lines(log)
    assert (same, new in same) == ([same[0]] * 3, False)
