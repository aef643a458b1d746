"""The Audit page."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from baton import Client
from baton_client.backups import Backups
from tests.kit.director import bash

HOSTILE = "<img src=x onerror=alert(1)>\u202e" + "w" * 80


def test_an_operator_finds_who_allowed_which_tool_after_a_purge(console, rig):
    page, items = console.page, console.main.get_by_role("listitem")
    with Client(console.url, tenant=console.tenant, user="ann") as ann:
        session = ann.create_session()
        session.wait(session.allow(rig.run(session, bash("true"), "Done.")))
        console.client.create_session().share(HOSTILE)
        console.open(f"/sessions/{session.id}")
        console.main.get_by_role("link", name="Audit trail").click()
        expect(items).to_have_text([re.compile("^decisionallowedBash.* UTCuserann.*arn:.*Turn 1")])
        session.delete(purge=True)
    console.press("Show")
    expect(items).to_have_text([re.compile("^deletionpurged"), re.compile("^decision")])
    items.first.get_by_role("link").click()
    console.main.get_by_role("link", name="See its audit trail").click()
    expect(items).to_have_count(2)

    page.get_by_role("link", name="Audit", exact=True).click()
    expect(items).to_have_count(3)
    expect(items.nth(1)).to_contain_text(HOSTILE.replace("\u202e", r"\u202e"))
    items.last.get_by_text("Ids").click()
    expect(items.last.get_by_text(re.compile("^[0-9a-f]{64}$"))).to_be_visible()
    console.audit()

    def narrow(label, value):
        console.main.get_by_label(label).fill(value)
        console.main.get_by_label("User").press("Enter")

    narrow("User", "ann")
    expect(items).to_have_count(2)
    expect(console.main.get_by_label("User")).to_be_focused()
    narrow("To (UTC)", "2020-01-01")
    expect(console.main).to_contain_text("Nothing recorded")
    narrow("From (UTC)", "2020-01-02")
    expect(console.main).to_contain_text("The first day is after the last.")
    narrow("Session id", "../me")
    expect(console.main).to_contain_text("That is not a session's id.")

    console.open("/audit", **{"as": "ann"})
    expect(console.main).to_contain_text("For operators")
    expect(page.get_by_role("link", name="Audit")).to_have_count(0)
    assert len(list(console.client.audit())) == 3


def test_a_search_goes_on_past_empty_pages_and_marks_what_was_restored(console):
    def item(number):
        at = f"{datetime.now(UTC) - timedelta(hours=number + 1):%Y-%m-%dT%H:%M:%S}.000Z"
        data = {"at": at, "action": "cancel", "outcome": "cancelled", "role": "user"}
        data |= {"user": "ann" if number == 5 else "bo", "principal": None, "correlation_id": "c"}
        return {"kind": "audit", "id": f"{at}/{number:016x}", "data": data | {"session_id": "../x"}}

    def search_one_item(route):
        """As the API does after thousands: it gives what matched, if anything, and a cursor."""
        url = re.sub(r"limit=\d+", "limit=1", route.request.url.replace("user=ann&", ""))
        found = route.fetch(url=url).json()
        route.fulfill(json=found | {"items": [it for it in found["items"] if it["user"] == "ann"]})

    Backups(console.client).put_items([item(it) for it in range(6)])
    console.page.route("**/api/audit?*", search_one_item)
    console.open("/audit", user="ann")
    expect(console.main).to_contain_text("Older items have not been searched yet.")
    console.press("Search older ones")
    expect(console.main.get_by_role("listitem")).to_have_text(
        [re.compile(r"^cancelcancelledrestored.*userann\.\./x")]
    )
    expect(console.main.get_by_role("button", name="older")).to_have_count(0)
    expect(console.main.get_by_role("link")).to_have_count(0)
