"""Feedback, failures and usage by version: the api's routes, on turns that no model ran."""

import json
import time
from datetime import date
from urllib.parse import parse_qsl

import pytest

from baton.local.processes.bootstrap import LambdaContext
from lambdas.api.replies import REPLY_BYTES
from lambdas.runtime.dynamodb import typed
from lambdas.runtime.json_text import to_json
from lambdas.tenants import daily_totals, directory, usage, usage_rows
from lambdas.turns import changes, models
from lambdas.turns.models import Failure, Usage
from lambdas.turns.states import Status
from tests.tenants.kit import Desk

pytestmark = pytest.mark.filterwarnings("ignore:No application metrics")

FAILURE = Failure(code="model_error", message="No.")


@pytest.fixture
def api(here, monkeypatch):
    """Sends a request to the api's handler in this process, and gives the status and the body."""
    monkeypatch.setenv("POWERTOOLS_SERVICE_NAME", "baton")
    monkeypatch.setenv("BATON_AGENTS", "default,writer")
    from lambdas.api.handler import handler

    def send(method, url, body=None):
        path, _, query = url.partition("?")
        event = {
            "httpMethod": method,
            "path": f"/v1{path}",
            "queryStringParameters": dict(parse_qsl(query)),
            "headers": {"X-Tenant-Id": "acme"},
            "requestContext": {"requestId": "r", "stage": "test"},
            "body": body and json.dumps(body),
        }
        reply = handler(event, LambdaContext("api", time.time() + 29))
        return reply["statusCode"], json.loads(reply["body"] or "null")

    return send


def ended(desk, version, status=Status.COMPLETED, **progress):
    turn_id = desk.accept().turn_id
    desk.repository.apply(changes.start, turn_id, history_length=0, version=version)
    progress |= {"error": FAILURE} if status is Status.FAILED else {}
    desk.repository.apply(changes.finish, turn_id, status, **progress)
    return f"/sessions/{desk.id}/turns/{turn_id}"


def listed(api, url):
    """Every turn in a list, as a path, fetched two at a time."""
    found, cursor = [], ""
    while cursor is not None:
        status, page = api("GET", f"{url}&limit=2&cursor={cursor}")
        assert (status, len(page["items"]) <= 2) == (200, True)
        found += [f"/sessions/{it['session_id']}/turns/{it['turn_id']}" for it in page["items"]]
        cursor = page["cursor"]
    return found


def rows(api, query, *names):
    status, report = api("GET", f"/usage?{query}")
    assert status == 200, report
    return [tuple(row[name] for name in names) for row in report["items"]]


def test_changing_or_removing_feedback_corrects_the_day_of_its_turn(api, monkeypatch):
    def counts():
        return rows(api, "from=2000-01-01&to=2999-01-01", "turns", "up", "down")

    turn = ended(desk := Desk(), "v1")
    monkeypatch.setattr(usage, "today", lambda: date(2998, 1, 1))
    for _ in range(2):
        status, feedback = api("PUT", f"{turn}/feedback", {"rating": "down", "comment": "é" * 4000})
    assert (status, api("GET", turn)[1]["feedback"], counts()) == (200, feedback, [(1, 0, 1)])
    [summary] = api("GET", "/feedback?rating=down")[1]["items"]
    assert (summary["feedback"], summary["prompt"], summary["agent"]) == (feedback, "hi", "default")

    api("PUT", f"{turn}/feedback", {"rating": "up"})
    assert counts() == [(1, 1, 0)]
    assert (listed(api, "/feedback?rating=down"), listed(api, "/feedback?rating=up")) == (
        [],
        [turn],
    )
    assert [api("DELETE", f"{turn}/feedback")[0] for _ in range(2)] == [204, 204]
    assert (counts(), listed(api, "/feedback?")) == ([(1, 0, 0)], [])

    assert api("PUT", f"{turn}/feedback", {"rating": "up", "comment": "x" * 4001})[0] == 422
    unfinished = f"/sessions/{desk.id}/turns/{desk.accept().turn_id}/feedback"
    assert api("PUT", unfinished, {"rating": "up"})[1]["code"] == "turn_unfinished"


def test_usage_by_version_leads_to_the_turns_that_failed(api, here):
    many, one, writer = Desk(user="ann"), Desk(), Desk(agent="writer")
    tokens = Usage(input_tokens=1, cache_creation_input_tokens=1, cache_read_input_tokens=6)
    ended(many, "v7", cost_usd=0.5, active_seconds=1.25, usage=tokens)
    old = ended(many, "v7", Status.FAILED, active_seconds=0.5)
    failed = [ended(desk, "v8", Status.FAILED) for desk in (many, many, many, one)]
    other = ended(writer, "v8", Status.FAILED)
    names = ("agent", "version", "turns", "failed", "seconds", "cache_share")
    assert rows(api, "group_by=version", *names) == [
        ("default", "v7", 2, 1, 1.75, 0.75),
        ("default", "v8", 4, 4, 0, 0),
        ("writer", "v8", 1, 1, 0, 0),
    ]
    assert rows(api, "group_by=user&agent=default", "user", "turns") == [(None, 1), ("ann", 5)]
    assert listed(api, "/failures?agent=default&version=v8") == failed[::-1]
    assert listed(api, "/failures?") == [other, *failed[::-1], old]
    many.handle.delete()
    assert listed(api, "/failures?") == [other, failed[-1]]
    assert api("GET", "/failures?cursor=x")[0] == 422


def test_a_list_takes_the_days_on_which_its_turns_ended(api, monkeypatch):
    desk, turns = Desk(), {}
    for day in (1, 2, 3):
        with monkeypatch.context() as patch:
            patch.setattr(
                models, "timestamp", lambda _now, day=day: f"2020-01-0{day}T23:59:59.999Z"
            )
            turns[day] = ended(desk, "v1", Status.FAILED)
        api("PUT", f"{turns[day]}/feedback", {"rating": "down"})
    for path in ("/failures", "/feedback"):
        assert listed(api, f"{path}?from=2020-01-02") == [turns[3], turns[2]]
        assert listed(api, f"{path}?from=2020-01-01&to=2020-01-01") == [turns[1]]
        for wrong in ("to=2020-02-30", "from=2020-01-02&to=2020-01-01"):
            assert api("GET", f"{path}?{wrong}")[0] == 422


def test_staff_see_every_tenant(api, monkeypatch):
    directory._note.cache_clear()
    failed = []
    for tenant in ("acme", "auth0|zoë", "idle"):
        directory.note_activity(tenant)
    for desk in (Desk("acme"), Desk("auth0|zoë")):
        failed += reversed([ended(desk, "v1", Status.FAILED, cost_usd=1) for _ in range(3)])
    assert rows(api, "group_by=tenant", "tenant", "cost_usd") == [("acme", 3), ("auth0|zoë", 3)]
    assert rows(api, "group_by=version&tenants=all", "version", "failed") == [("v1", 6)]
    assert listed(api, "/failures?tenants=all") == failed
    cursor = api("GET", "/failures?tenants=all&limit=4")[1]["cursor"]
    assert api("GET", f"/failures?cursor={cursor}")[1]["items"] == [], "it is another tenant's"
    monkeypatch.setattr(usage, "MAX_TENANTS", 2)
    assert "More than 2 tenants" in api("GET", "/usage?tenants=all")[1]["detail"]


def test_a_row_without_the_newer_numbers_is_read_and_loses_its_name(api, here):
    key = daily_totals.USAGE.key(f"day/{daily_totals.today()}//ann", "acme")
    here.put(typed({**key, "spender": '[null, "ann"]', "turns": 2, "cost_usd": 3}))
    ended(Desk(user="ann"), "v1", Status.FAILED)
    list(usage_rows.KIND.erase("acme", "ann"))
    assert rows(api, "group_by=user", "user", "turns", "failed") == [(None, 3, 1)]
    assert rows(api, "group_by=version", "version", "turns") == [(None, 2), ("v1", 1)]


def test_usage_of_many_users_takes_few_pages_and_each_fits_in_a_reply(api, monkeypatch):
    """Each page reads every row."""

    def pages(name):
        sums = [(usage.Key(user=f"{name}{it:05d}"), usage.Amount(turns=1)) for it in range(9000)]
        monkeypatch.setattr(usage, "report", lambda *_: sums)
        found = [api("GET", "/usage?group_by=user")[1]]
        while cursor := found[-1]["cursor"]:
            found.append(api("GET", f"/usage?group_by=user&cursor={cursor}")[1])
        assert [it["user"] for page in found for it in page["items"]] == [k.user for k, _ in sums]
        return found

    assert len(pages("ann")) == 1
    assert all(len(json.dumps(to_json(it))) < REPLY_BYTES for it in pages('"' * 250))
