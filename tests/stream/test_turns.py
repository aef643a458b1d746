"""A turn on one connection, from the real ASGI app behind the local gateway."""

import json
import re
import threading
import uuid

import httpx
import pytest

from baton import Client
from baton.local.model import Reply
from tests.kit.director import bash, call, echo
from tests.kit.issuer import AUDIENCE, oidc_issuer
from tests.kit.rig import PATIENCE, eventually


def path(session, turn):
    return f"/sessions/{session.id}/turns/{turn.turn_id}/stream"


def events_in(response):
    assert response.status_code == 200, response.text
    assert response.headers["Content-Type"].startswith("text/event-stream")
    frames = re.findall(r"^id: (\d+)\ndata: (.*)\n\n", response.text, re.MULTILINE)
    assert all(int(number) == json.loads(data)["id"] for number, data in frames)
    return [json.loads(data) for _, data in frames]


def logged(session, turn):
    return [dict(it) for it in session.events(follow=False) if it.turn_id == turn.turn_id]


@pytest.fixture(scope="module")
def finished(rig):
    """A session, and the second of three turns whose events are interleaved."""
    session = rig.session()
    odd = Reply("line\nbreak\r\u2028 data: é " + "word " * 40, seconds_per_word=0.005)
    turns = [session.send(rig.plan(*steps)) for steps in ([], [bash("true"), odd], [])]
    session.wait(turns[-1], timeout=PATIENCE)
    return session, turns[1]


def test_a_finished_turn_is_replayed_from_any_event_and_closed(rig, finished):
    log = logged(*finished)
    assert log[-1]["data"]["status"] == "completed"
    for seen in [*range(log[-1]["id"] + 2), 10**9]:
        rest = [event for event in log if event["id"] > seen]
        resumed = rig.http.get(f"{path(*finished)}?after=1", headers={"Last-Event-ID": str(seen)})
        assert events_in(resumed) == rest
        assert resumed.text.endswith("retry: 86400000\n\n")
    assert events_in(rig.http.get(f"{path(*finished)}?after={log[2]['id']}")) == log[3:]


def test_text_arrives_while_the_model_is_still_speaking(rig, session):
    heard = threading.Event()
    slow = Reply("one two", seconds_per_word=0.01, on_word=lambda w: "two" in w and heard.wait(60))
    turn, seen = session.send(rig.plan(slow)), []
    with rig.http.stream("GET", path(session, turn)) as response:
        for line in response.iter_lines():
            seen += [json.loads(line[6:])] if line.startswith("data: ") else []
            if seen and seen[-1]["data"].get("text") == "one":
                heard.set()
    assert heard.is_set()
    assert seen == logged(session, turn)


def test_the_stream_closes_at_a_wait_but_not_at_one_that_was_answered(rig, session, tmp_path):
    turn = session.send(rig.plan(call("mcp__kit__deploy", log=f"{tmp_path}/log"), echo))
    first = events_in(rig.http.get(path(session, turn)))
    assert first[-1]["data"]["status"] == "waiting"
    assert events_in(rig.http.get(f"{path(session, turn)}?after={first[-1]['id']}")) == []
    session.allow(session.turn(turn.turn_id))
    whole = events_in(rig.http.get(path(session, turn)))
    assert whole[-1]["data"]["status"] == "completed"
    assert whole == logged(session, turn)


@pytest.fixture
def stuck(rig, session):
    """A turn that no dispatcher takes up."""
    trap = rig.trap("api", "denied", "SendMessage", session.id)
    rig.http.post(f"/sessions/{session.id}/turns", json={"prompt": rig.plan()})
    assert not trap.exists()
    [turn] = session.turns()
    return turn


def test_the_function_stops_reading_when_its_client_leaves(rig, session, stuck):
    def reads(process):
        return sum(call["pid"] == process.pid for call in rig.calls())

    functions = rig.stack.functions["stream"]
    with rig.http.stream("GET", path(session, stuck), headers={"X-Test": "staying"}):
        staying = rig.process("stream", "staying")
        with rig.http.stream("GET", path(session, stuck), headers={"X-Test": "leaving"}):
            leaving = rig.process("stream", "leaving")
        eventually(lambda: sum(bool(it.invocation) for it in functions.environments()) == 1)
        # The stream that stays is the clock. Reads that were under way may still finish.
        left_at, clock = reads(leaving), reads(staying)
        eventually(lambda: reads(staying) > clock + 15)
        assert reads(leaving) < left_at + 5


def test_a_deleted_session_ends_its_stream(rig, session, stuck):
    with rig.http.stream("GET", path(session, stuck)) as response:
        session.delete()
        response.read()
    assert [event["data"]["status"] for event in events_in(response)] in ([], ["queued"])
    assert rig.http.get(path(session, stuck)).json()["code"] == "session_not_found"


def test_a_killed_function_is_a_broken_connection_and_not_an_end(rig, session, stuck):
    with rig.http.stream("GET", path(session, stuck)) as response:
        rig.process("stream", session).kill()
        with pytest.raises(httpx.TransportError):
            response.read()


def test_a_refusal_is_the_apis_problem(rig, finished):
    session, turn = finished
    cases = [
        (path(session, turn), {"X-Tenant-Id": "another"}, 404, "session_not_found"),
        (path(session, turn), {"X-Tenant-Id": "x" * 600}, 400, "invalid_tenant"),
        (path(session, turn), {"Last-Event-ID": "x"}, 422, "invalid_request"),
        (path(session, turn) + "?after=-1", {}, 422, "invalid_request"),
        (f"/sessions/{uuid.uuid4()}/turns/{turn.turn_id}/stream", {}, 404, "session_not_found"),
        (f"/sessions/{session.id}/turns/000009-000000000000/stream", {}, 404, "turn_not_found"),
        (f"/sessions/{session.id}/turns/%ff%00/stream", {}, 404, "turn_not_found"),
        (f"/sessions/{session.id}/turns/a%2Fb/stream", {}, 404, "route_not_found"),
    ]
    for target, headers, status, code in cases:
        response = rig.http.get(target, headers=headers)
        assert (response.status_code, response.json()["code"]) == (status, code)
        assert response.headers["Content-Type"] == "application/problem+json"
        assert response.headers["X-Correlation-Id"] in rig.stack.log.read_text()


def test_a_tenant_whose_name_is_not_ascii_is_the_same_tenant_here(rig):
    headers = {"X-Tenant-Id": "Zoë 株式会社".encode()}
    created = rig.http.post("/sessions", json={"prompt": rig.plan()}, headers=headers).json()
    target = f"/sessions/{created['session_id']}/turns/{created['turn_id']}/stream"
    assert events_in(rig.http.get(target, headers=headers))[-1]["data"]["status"] == "completed"


def test_a_token_is_needed_and_a_browser_may_put_it_in_the_query(rig, tmp_path):
    origin, certificate = rig.stack.url, str(tmp_path / "authority.pem")
    with oidc_issuer(certificate) as issuer:
        token = issuer.token(sub=(tenant := rig.tenant()))
        session = Client(rig.stack.url, tenant=tenant).create_session(user=tenant)
        target = path(session, rig.complete(session))
        access = {"auth": "jwt", "jwt_issuer": issuer.url, "jwt_audience": AUDIENCE}
        rig.override(target, {"SSL_CERT_FILE": certificate}, cors_origins=origin, **access)

        refused = rig.http.get(target, headers={"Origin": origin})
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        allowed = rig.http.get(target, params={"access_token": token}, headers={"Origin": origin})
        assert events_in(allowed)
        assert {it.headers["Access-Control-Allow-Origin"] for it in (refused, allowed)} == {origin}
        stranger = {"Authorization": f"Bearer {issuer.token(sub='stranger')}"}
        assert rig.http.get(target, headers=stranger).status_code == 404
    assert token not in rig.stack.log.read_text()


def test_the_function_does_not_import_the_sdk(rig, finished):
    rig.stack.functions["stream"].recycle()
    rig.http.get(path(*finished))
    [pid] = rig.stack.functions["stream"].pids()
    assert {call["has_sdk"] for call in rig.calls() if call["pid"] == pid} == {False}
