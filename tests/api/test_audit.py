"""Each recorded action, by every way that leads to it. tests/tenants has the trail's storage."""

import hashlib
import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from baton import Client
from baton.backups import back_up, restore
from baton.local.gateway import SIGNER
from baton.local.stack import connection_settings
from lambdas.service.audit import REFUSALS_AN_HOUR
from tests.kit.director import call
from tests.kit.rig import PATIENCE, eventually
from tests.stream.test_agui import events_in, user
from tests.tenants.kit import refused

DEPLOY = "mcp__kit__deploy"


class Trail:
    """A tenant, whose backend acts for Ann."""

    def __init__(self, rig, tmp_path):
        self.rig, self.tenant, self._seen = rig, rig.tenant(), 0
        self.staff = Client(rig.stack.url, tenant=self.tenant, retry_for=0)
        self.ann = Client(rig.stack.url, tenant=self.tenant, user="ann", retry_for=0)
        self.deploy = call(DEPLOY, log=str(tmp_path / "secret-file-name"))

    def new(self, *fields):
        """What has been added since the last look, oldest first."""
        items = list(self.staff.audit())[::-1]
        added, self._seen = items[self._seen :], len(items)
        return [(it.action, it.outcome, *(getattr(it, name) for name in fields)) for it in added]

    def waiting(self, session):
        turn = self.rig.run(session, self.deploy, "done")
        assert turn.status == "waiting"
        return turn

    def run(self, thread_id, *messages, **more):
        body = {"threadId": thread_id, "runId": str(uuid.uuid4()), "messages": messages, **more}
        return events_in(self.rig.http.post("/agui/default", json=body, headers=self.ann.headers))


@pytest.fixture
def trail(rig, tmp_path):
    return Trail(rig, tmp_path)


def test_after_a_purge_an_operator_still_finds_who_allowed_which_tool_and_when(
    rig, new_team, trail
):
    team = new_team()
    ann, lee = team.person("ann"), team.person("lee", role="operator")
    session = ann.new_session()
    path = (
        f"{session}/turns/"
        + ann.ok("POST", f"{session}/turns", {"prompt": rig.plan(trail.deploy, "done")})["turn_id"]
    )
    pending = eventually(lambda: ann.ok("GET", path, params={"wait": 20})["pending"])
    edited = {"log": pending["input"]["log"] + "-é"}
    answer = {
        "tool_use_id": pending["tool_use_id"],
        "decision": "allow",
        "input": edited,
        "by": "bob",
    }
    [approval] = ann.ok("POST", f"{path}/approval", answer)["approvals"]
    ann.ok("POST", f"{path}/approval", answer)  # a repeat decides nothing
    ann.ok("DELETE", session, params={"purge": "true"})
    eventually(lambda: not rig.items(session.rpartition("/")[2]))

    reply = lee.send("GET", "/audit", params={"session_id": session.rpartition("/")[2]})
    purged, allowed = reply.json()["items"]
    assert (purged["action"], purged["outcome"], purged["user"]) == ("deletion", "purged", "ann")
    assert approval["at"] <= allowed["at"] < purged["at"]
    assert {
        "action": "decision",
        "outcome": "allowed",
        "user": "ann",
        "role": "user",
        "principal": "token:ann",
        "turn_id": path.rpartition("/")[2],
        "tool": DEPLOY,
        "digest": hashlib.sha256(json.dumps(edited, separators=(",", ":")).encode()).hexdigest(),
        "restored": False,
    }.items() <= allowed.items()
    assert "secret-file-name" not in reply.text


def test_staff_may_name_anyone_and_the_principal_stays_their_own(trail):
    session = trail.staff.create_session()
    session.wait(session.deny(trail.waiting(session), by="bob"), timeout=PATIENCE)
    session.wait(session.allow(trail.waiting(session), remember=True), timeout=PATIENCE)
    session.forget(DEPLOY)
    assert trail.new("user", "role", "principal", "tool") == [
        ("decision", "denied", "bob", "staff", SIGNER, DEPLOY),
        ("decision", "always_allowed", None, "staff", SIGNER, DEPLOY),
        ("decision", "forgotten", None, "staff", SIGNER, DEPLOY),
    ]


def test_a_cancel_and_a_rewind_by_their_routes_by_an_interrupt_and_by_an_edit(rig, trail):
    session = trail.ann.create_session()
    first = rig.complete(session)
    session.cancel(first)  # it has ended, so this does nothing
    assert trail.new() == []
    session.wait(session.cancel(second := trail.waiting(session)), timeout=PATIENCE)
    assert trail.new("turn_id", "tool") == [("cancel", "cancelled", second.turn_id, DEPLOY)]

    third = trail.waiting(session)
    assert refused(session.rewind, first) == (409, "turn_unfinished")
    assert refused(session.redact, "hunter22") == (409, "turn_unfinished")
    fourth = session.run(rig.plan(trail.deploy), when_busy="interrupt", timeout=PATIENCE)
    session.run(rig.plan(), when_busy="interrupt", replaces=third, timeout=PATIENCE)
    session.rewind(first)
    session.rewind(first)
    assert trail.new("turn_id") == [
        ("cancel", "cancelled", third.turn_id),
        ("cancel", "cancelled", fourth.turn_id),
        ("rewind", "replaced", third.turn_id),
        ("rewind", "rewound", first.turn_id),
    ]


def test_ag_ui_decides_cancels_edits_and_deletes_on_the_record(rig, trail):
    thread, first = str(uuid.uuid4()), user(rig.plan(trail.deploy, trail.deploy))
    [interrupt] = trail.run(thread, first)[-1]["outcome"]["interrupts"]
    answer = {"interruptId": interrupt["id"], "status": "resolved", "payload": {"approved": True}}
    trail.run(thread, first, resume=[answer])
    trail.run(thread, first, second := user(rig.plan()))
    trail.run(thread, first, second | {"content": rig.plan()})
    suggest = [{"name": "copilotkitSuggest", "description": "Suggest."}]
    for each in (str(uuid.uuid4()), thread):  # only the second had a history
        trail.run(each, user(rig.plan()) | {"id": each}, tools=suggest)
    assert trail.new("user", "principal") == [
        (*each, "ann", SIGNER)
        for each in [
            ("decision", "allowed"),
            ("cancel", "cancelled"),
            ("rewind", "replaced"),
            ("deletion", "purged"),
        ]
    ]


def test_sharing_exporting_redacting_and_deleting(rig, trail):
    rig.complete(session := trail.ann.create_session(), "It is hunter22.")
    for _ in range(2):
        session.share("bob")
        session.set_metadata({"a": 1})
    session.share()
    group = trail.staff.create_session(members=["ann"], key="thread")
    trail.staff.create_session(members=["ann"], key="thread").set_members("bob", "*")
    assert trail.new("session_id", "people") == [
        ("share", "readers", session.id, ["bob"]),
        ("share", "readers", session.id, []),
        ("share", "members", group.id, ["ann"]),
        ("share", "members", group.id, ["bob", "*"]),
    ]
    path = f"/sessions/{session.id}/transcript"
    cursor = rig.http.get(path, params={"limit": 1}, headers=trail.staff.headers).json()["cursor"]
    assert trail.new() == [("export", "exported")]
    for _ in range(3):  # a page that skips the start counts too
        rig.http.get(path, params={"cursor": cursor}, headers=trail.ann.headers).raise_for_status()
    assert trail.new() in ([("export", "exported")] * it for it in (1, 2))  # a minute may end
    session.redact("hunter22")
    session.delete()
    session.restore()
    session.delete()
    session.delete(deleted=True)
    assert trail.new() == [
        ("redaction", "redacted"),
        ("deletion", "deleted"),
        ("restore", "undeleted"),
        ("deletion", "deleted"),
        ("deletion", "purged"),
    ]
    assert "hunter22" not in str(list(trail.staff.audit()))


def test_budgets_secrets_connections_and_schedules(rig, trail):
    rig.override(trail.tenant, connection_settings(rig.stack.emulator, ["github"]).environment())
    staff = trail.staff
    staff.set_budget(12.5)
    staff.delete_budget()
    staff.put_secret("key", "hunter22")
    staff.delete_secret("key")
    assert refused(staff.delete_secret, "key", shared=True) == (404, "secret_not_found")
    staff.put_connection("github", "hunter22", user="bob")
    for _ in range(2):
        staff.delete_connection("github", user="bob")
        made = staff.create_schedule("hunter22", cron="0 9 1 1 *", user="bob", idempotency_key="k")
    for act in (staff.pause_schedule, staff.resume_schedule, staff.run_schedule):
        act(made.schedule_id)
    staff.delete_schedule(made.schedule_id)
    schedule = made.schedule_id, ["bob"]
    assert trail.new("target", "people") == [
        ("budget", "set", "12.5 USD a month", []),
        ("budget", "removed", None, []),
        ("secret", "set", "key", []),
        ("secret", "removed", "key", []),
        ("secret", "removed", "shared/key", []),
        ("secret", "failed", "shared/key", []),
        ("connection", "set", "github", ["bob"]),
        ("connection", "removed", "github", ["bob"]),
        *(("schedule", it, *schedule) for it in ("created", "paused", "resumed", "run", "removed")),
    ]
    assert "hunter22" not in str(list(staff.audit()))


def test_a_backup_has_the_trail_an_erasure_takes_the_name_and_a_restored_item_says_so(
    rig, trail, tmp_path
):
    (session := trail.ann.create_session()).share("bob")
    assert back_up(trail.staff, tmp_path / "backup").problems == []
    assert trail.new("session_id")[1:] == [
        ("backup", "listed", None),
        ("backup", "copied", session.id),
    ]

    trail.staff.erase(trail.tenant, user="ann")
    eventually(lambda: "ann" not in [name for it in trail.staff.audit() for name in it.people])
    erasure, *_, share = trail.staff.audit()
    assert (erasure.action, erasure.people, share.people) == ("erasure", [share.user], ["bob"])
    assert share.user.startswith("erased-")
    assert not list(trail.staff.audit(user="ann"))

    other = Client(rig.stack.url, tenant=rig.tenant())
    for client in (trail.staff, other):
        assert restore(client, tmp_path / "backup").problems == []
    assert list(trail.staff.audit())[-1] == share
    assert list(other.audit(user="ann")) == [share.but(user="ann", restored=True)]
    own = [(it.action, it.outcome) for it in other.audit(session_id=session.id) if not it.restored]
    assert own == [("restore", "from_backup")]
    assert ("restore", "audit") in [(it.action, it.target) for it in other.audit()]


def test_nothing_happens_off_the_record_but_a_denial_and_a_cancel(rig, trail):
    session = trail.ann.create_session()
    turn = trail.waiting(session)
    trap = rig.trap("api", "denied", f"#audit/{trail.tenant}", once=False)
    for action in (
        lambda: session.allow(turn),
        lambda: session.share("bob"),
        lambda: session.delete(purge=True),
        lambda: list(session.transcript()),
        lambda: trail.staff.put_secret("key", "value"),
        lambda: trail.staff.erase(trail.tenant),
    ):
        assert refused(action) == (500, "misconfigured")
    assert (session.turn(turn.turn_id).status, session.info().shared_with) == ("waiting", [])
    assert list(trail.staff.secrets()) == []
    assert session.wait(session.deny(turn), timeout=PATIENCE).status == "completed"
    assert session.wait(session.cancel(trail.waiting(session))).status == "cancelled"
    trap.unlink()
    assert trail.new() == []


def test_refusals_are_recorded_up_to_a_rate_for_each_caller(rig, new_team):
    team = new_team()
    ann, bob, rae = map(team.person, ("ann", "bob", "rae"))
    session = ann.new_session()
    ann.ok("PATCH", session, {"shared_with": ["rae"]})
    hour = datetime.now(UTC).hour
    bob.send("GET", f"/sessions/{uuid.uuid4()}")  # there is none, so no permission was lacking
    bob.send("GET", f"{session}/turns/000001-{'a' * 12}/stream")
    bob.acting(user="ann").send("GET", session)
    rae.send("POST", f"{session}/turns", {"prompt": "Hi"})
    ask = {"name": "ask", "arguments": {"prompt": "Hi", "session_id": session.rpartition("/")[2]}}
    rpc = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ask}
    rae.send("POST", "/mcp/default", rpc, headers={"Accept": "application/json, text/event-stream"})
    for _ in range(REFUSALS_AN_HOUR + 1):
        assert bob.refusal("GET", "/audit") == (403, "operator_required")
    rae.send("DELETE", "/budget")

    items = team.backend.ok("GET", "/audit")["items"][::-1][1:]
    seen = [(it["user"], it["outcome"], it["target"], bool(it["session_id"])) for it in items]
    assert seen[:5] + seen[-1:] == [
        ("bob", "private_session", "stream_turn", True),
        ("bob", "invalid_user", None, False),
        ("rae", "wrong_user", "post_turn", True),
        ("rae", "wrong_user", "mcp", True),
        ("bob", "operator_required", "list_audit", False),
        ("rae", "operator_required", "delete_budget", False),
    ]
    assert len(seen) == REFUSALS_AN_HOUR + 3 or datetime.now(UTC).hour != hour


def test_pages_and_filters_give_each_item_once_and_no_other_tenants(rig, new_team):
    team = new_team()
    ann, bob = (team.backend.acting(user=it) for it in ("ann", "bob"))
    sessions = [each.new_session() for each in (ann, bob)]
    for readers in ("x", "y", "z"):
        for each, session in zip((ann, bob), sessions, strict=True):
            each.ok("PATCH", session, {"shared_with": [readers]})
    listed, today = team.backend.listed, datetime.now(UTC).date()
    assert listed("/audit") == sessions[::-1] * 3
    assert listed("/audit", user="ann") == [sessions[0]] * 3
    assert listed("/audit", session_id=sessions[1].rpartition("/")[2]) == [sessions[1]] * 3
    assert listed("/audit", to=today, **{"from": today - timedelta(1)}) == sessions[::-1] * 3
    assert listed("/audit", to=today - timedelta(2)) == []
    assert listed("/audit", **{"from": today + timedelta(1)}) == []
    assert new_team().backend.listed("/audit", session_id=sessions[1].rpartition("/")[2]) == []
    for bad in ({"cursor": "x"}, {"session_id": "x/"}, {"from": "2027-02-30"}):
        assert team.backend.refusal("GET", "/audit", params=bad) == (422, "invalid_request")
