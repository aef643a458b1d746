"""Conversations with members."""

import re

from playwright.sync_api import expect

from baton import Client
from tests.kit.director import bash


def test_an_operator_edits_the_members_where_the_readers_are(console):
    session = console.client.create_session(key="thread-1")
    console.client.create_session(user="ann")
    console.open(f"/sessions/{session.id}")
    expect(console.main).to_contain_text("Key thread-1")
    console.press("Share")
    console.confirm("Save", Readers="ann")
    assert session.info().members is None

    console.press("Share")
    console.fill(Members="ann\n<b>bo</b>")
    console.press("Save", console.dialog)
    console.dialog.get_by_label("Share it anyway").check()
    console.audit()
    console.confirm("Save")
    expect(console.main).to_contain_text("Members: ann, <b>bo</b>")

    console.press("Share")
    console.fill(Members="ann")
    session.set_members("ann", "<b>bo</b>", "cy")
    console.dialog.get_by_label("The whole tenant can post").check()
    console.confirm("Save")
    assert (session.info().members, session.info().shared_with) == (["ann", "cy", "*"], ["ann"])


def test_a_member_is_offered_only_what_the_api_allows(console, rig):
    session = console.client.create_session(members=["ann", "bo"])
    ann, bo = (
        Client(console.url, tenant=console.tenant, user=it).session(session.id)
        for it in ("ann", "bo")
    )
    session.wait(session.allow(rig.run(ann, bash("true"), "Done."), remember=True))
    main, choices = console.main, console.main.get_by_label("While a turn runs").locator("option")

    def buttons(within, name):
        return expect(within.get_by_role("button", name=re.compile(name)))

    console.open("/", **{"as": "bo"})
    console.conversations.get_by_role("list", name="Shared with you").get_by_role("link").click()
    expect(console.finished(1)).to_contain_text("Sent by ann")
    expect(main).to_contain_text("Always allowed")
    buttons(main, "Rename|Share|Redact|Delete|Rewind|Ask about").to_have_count(0)
    buttons(main, "Good answer|Fork from|Attach").to_have_count(3)
    expect(main.get_by_role("link", name="Audit")).to_have_count(0)

    session.forget("Bash")
    waiting = rig.run(ann, bash("true"))
    expect(console.turn(2)).to_contain_text("Bash needs approval")
    buttons(main, "Allow|Deny|Edit|Stop").to_have_count(0)
    expect(choices).to_have_text(["Queue for later"])
    console.say(rig.plan("Mine."))
    buttons(console.turn(3), "Withdraw").to_have_count(1)
    console.audit()

    console.open(f"/sessions/{session.id}", **{"as": "ann"})
    buttons(console.turn(2), "Allow|Deny|Edit").to_have_count(3)
    expect(console.turn(3)).to_contain_text("Sent by bo")
    expect(main.get_by_label("Always")).to_have_count(0)
    buttons(main, "Withdraw").to_have_count(0)
    expect(choices).to_have_text(["Queue for later"])
    console.press("Stop")
    expect(console.finished(3)).to_contain_text("Mine.")
    assert bo.turn(waiting.turn_id).status == "cancelled"
    buttons(main, "Rewind").to_have_count(0)  # each would undo bo's turn too

    console.open(f"/sessions/{session.id}", **{"as": "bo"})
    console.press("Rewind to before this turn")
    console.confirm("Rewind")
    rig.run(bo, bash("true"), "Done.")
    console.open("/waiting", **{"as": "bo"})
    expect(main.get_by_role("listitem").locator(".details")).to_contain_text("analystbo")
    expect(main.get_by_label("Always")).to_have_count(0)
    console.press("Allow")
    expect(main).to_contain_text("Allowed.")
    assert "refusal" not in {it.action for it in console.client.audit()}
