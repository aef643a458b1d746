"""Private sessions, roles and sharing. test_permissions.py walks the routes of one session."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from tests.kit.director import call
from tests.kit.rig import PATIENCE, eventually

NOT_FOUND = (404, "session_not_found")
ENTRIES = [{"type": "user", "uuid": text, "message": {"content": text}} for text in "ab"]


@pytest.fixture
def team(new_team):
    return new_team(session_access="user", jwt_staff_claim="role:staff")


def id_of(session):
    return session.rpartition("/")[2]


def share(owner, session, *readers):
    return owner.ok("PATCH", session, {"shared_with": list(readers)})


def test_no_list_cursor_or_error_shows_another_users_session(team):
    ann, bob, lee = team.person("ann"), team.person("bob"), team.person("lee", role="operator")
    made = [each.new_session() for each in (ann, bob, team.backend, ann, bob, ann)]
    assert lee.listed() == made[::-1]
    assert bob.listed() == bob.listed(user="bob") == bob.listed(agent="default") == made[4::-3]
    assert not any(id_of(it) in bob.replies for it in made if it not in made[4::-3])
    assert bob.listed(user="ann") == bob.listed(shared=True) == []
    unknown = f"/sessions/{uuid.uuid4()}"
    for hidden in (made[0], made[2]):
        reply = bob.send("GET", hidden).text.replace(id_of(hidden), id_of(unknown))
        assert reply == bob.send("GET", unknown).text


def test_a_session_from_before_the_setting_follows_its_user(new_team):
    before, after = new_team(session_access="tenant"), new_team()
    session = before.person("ann").new_session()
    assert before.person("bob").ok("GET", session)["read_only"] is False
    assert after.person("bob", org=before.tenant).refusal("GET", session) == NOT_FOUND
    assert after.person("ann", org=before.tenant).listed() == [session]


def test_a_token_with_no_subject_has_no_sessions_and_can_make_none(team):
    nobody, unowned = team.person(None), team.backend.new_session()
    assert nobody.refusal("POST", "/sessions") == (403, "user_required")
    assert nobody.refusal("GET", unowned) == NOT_FOUND
    assert nobody.listed() == nobody.listed("/waiting") == []


def test_keys_and_uploads_are_each_users_own(rig, team):
    ann, bob, key = team.person("ann"), team.person("bob"), {"Idempotency-Key": "same"}
    made = [it.ok("POST", "/sessions", headers=key)["session_id"] for it in (ann, bob, ann)]
    assert made[0] == made[2] != made[1]
    upload = ann.ok("POST", "/uploads", {"size": 1})
    rig.http.put(upload["url"], content=b"x").raise_for_status()
    query = f"files/a?upload_id={upload['upload_id']}"
    assert bob.refusal("PUT", f"/sessions/{made[1]}/{query}") == (404, "upload_not_found")
    assert ann.ok("PUT", f"/sessions/{made[0]}/{query}")["size"] == 1


def test_an_import_neither_shows_that_an_id_is_taken_nor_takes_one(team):
    ann, bob = team.person("ann"), team.person("bob")
    taken, free = id_of(ann.new_session()), str(uuid.uuid4())

    def imported(person, session_id, entries):
        reply = person.send(
            "POST", "/sessions/import", {"session_id": session_id, "entries": entries}
        )
        return reply.status_code, reply.json()["added"], reply.json()["session_id"]

    for wanted in (taken, free):
        *outcome, stored = imported(bob, wanted, ENTRIES[:1])
        assert (outcome, stored == wanted) == ([201, 1], False)
        assert imported(bob, wanted, ENTRIES) == (200, 1, stored)
        assert imported(bob, stored, ENTRIES) == (200, 0, stored)
        assert bob.ok("GET", f"/sessions/{stored}/transcript")["items"] == ENTRIES
    assert ann.ok("GET", f"/sessions/{taken}/transcript")["items"] == []
    assert imported(team.backend, free, ENTRIES) == (201, 2, free)


def test_a_user_sees_only_their_own_waiting_turns_and_a_turn_names_who_posted_it(rig, team):
    ann, bob, lee = team.person("ann"), team.person("bob"), team.person("lee", role="operator")
    sessions = {ann: ann.new_session(), bob: bob.new_session()}
    for poster, session, name in ((ann, sessions[ann], "ann"), (lee, sessions[bob], "lee")):
        prompt = rig.plan(call("mcp__kit__deploy", log="/dev/null"))
        assert poster.ok("POST", f"{session}/turns", {"prompt": prompt})["posted_by"] == name
    share(ann, sessions[ann], "bob")
    eventually(lambda: len(lee.listed("/waiting")) == 2)
    for person, other in ((ann, bob), (bob, ann)):
        person.new_session()
        assert person.listed("/waiting") == [sessions[person]]
        assert id_of(sessions[other]) not in person.replies


def test_readers_list_what_is_shared_with_them_once_and_until_it_is_taken_back(team):
    ann, bob, cy = map(team.person, ("ann", "bob", "cy"))
    everyone, both, named, private, own = (it.new_session() for it in (ann, ann, ann, ann, bob))
    share(ann, everyone, "*")
    share(ann, both, "*", "bob")
    assert share(ann, named, "bob", "bob")["shared_with"] == ["bob"]
    share(bob, own, "*", "bob")
    assert bob.listed(shared=True) == [named, both, everyone]
    assert id_of(private) not in bob.replies
    assert (bob.listed(), cy.listed(shared=True)) == ([own], [own, both, everyone])
    assert [it.ok("GET", named)["read_only"] for it in (ann, bob)] == [False, True]

    ann.ok("PATCH", named, {"metadata": {"a": 1}})
    ann.ok("PATCH", both, {"shared_with": None})
    assert bob.listed(shared=True) == [named, everyone]
    assert bob.refusal("GET", both) == NOT_FOUND
    for names in ("abcdefghijklmnopqrst", "ABCDEFGHIJKLMNOPQRST"):
        assert share(ann, private, *names)["shared_with"] == list(names)
    assert ann.refusal("PATCH", private, {"shared_with": [*names, "u"]}) == (422, "invalid_request")


def test_a_fork_is_its_makers_and_has_no_readers(team, new_team):
    ann, bob = team.person("ann"), team.person("bob")
    share(ann, parent := ann.new_session(), "bob", "cy")

    def forked(person, session):
        return person.ok("GET", "/sessions/" + person.ok("POST", f"{session}/fork")["session_id"])

    fork = forked(bob, parent)
    assert (fork["user"], fork["shared_with"], fork["read_only"]) == ("bob", [], False)
    assert (ann.listed(), bob.listed()) == ([parent], [f"/sessions/{fork['session_id']}"])
    assert forked(team.backend, parent)["user"] == "ann"

    team = new_team(session_access="tenant")
    parent = team.person("ann").new_session()
    assert forked(team.person("bob"), parent)["user"] == "bob"
    assert forked(team.person("lee", role="operator"), parent)["user"] == "ann"


def test_taking_a_share_back_ends_a_readers_stream_and_long_poll(rig, team, tmp_path):
    ann, bob, go = team.person("ann"), team.person("bob"), tmp_path / "go"
    share(ann, session := ann.new_session(), "bob")
    prompt = rig.plan(lambda _: eventually(go.exists) and "The secret.")
    turn = f"{session}/turns/" + ann.ok("POST", f"{session}/turns", {"prompt": prompt})["turn_id"]
    with (
        ThreadPoolExecutor() as pool,
        rig.http.stream("GET", f"{turn}/stream", headers=bob.headers) as stream,
    ):
        poll = pool.submit(bob.refusal, "GET", f"{turn}?wait=25")
        eventually(lambda: prompt in rig.director.requests)
        share(ann, session)
        assert '"queued"' in stream.read().decode()
        go.touch()
        assert poll.result(PATIENCE) == NOT_FOUND
    assert ann.ok("GET", f"{turn}?wait=25")["result"] == "The secret."


@pytest.mark.parametrize(
    "name", ["zoë 😀", " padded ", "a%20b", "UTF-8''x", "two\nlines", "\ud800"]
)
def test_the_headers_carry_any_name_that_a_token_can(team, name):
    encoded = "UTF-8''" + quote(name, safe="", errors="surrogatepass")
    tenant = f"{team.tenant}{name}"
    session = team.person(name, org=tenant).new_session()
    named = team.backend.acting(tenant=encoded.replace("''", f"''{team.tenant}", 1), user=encoded)
    assert named.listed() == [session]
    assert named.ok("GET", "/me") == {
        "tenant": tenant,
        "user": name,
        "session_access": "user",
        "operator": False,
        "staff": False,
        "deleted_session_days": 7,
    }


def test_a_plain_header_is_taken_as_it_is_and_a_bad_one_is_refused(team):
    assert team.backend.acting(user="a%20b").ok("GET", "/me")["user"] == "a%20b"
    for bad in ("", "UTF-8''", "UTF-8''%ff"):
        assert team.backend.acting(user=bad).refusal("GET", "/me") == (400, "invalid_user")
    operator = team.person("lee", role="operator")
    assert operator.acting(user="ann").refusal("GET", "/me") == (400, "invalid_user")
    assert operator.acting(tenant="other").refusal("GET", "/me") == (400, "invalid_tenant")
    ann = team.backend.acting(user="ann")
    assert ann.refusal("POST", "/sessions", {"user": "bob"}) == (403, "wrong_user")


def test_an_operator_can_lower_the_budget_that_staff_set_and_not_raise_it(team):
    staff = team.person("sam", role="staff", org=None).acting(tenant=team.tenant)
    operator = team.person("lee", role="operator")
    staff.ok("PUT", "/budget", {"limit_usd": 50})
    assert operator.refusal("PUT", "/budget", {"limit_usd": 1e6}) == (403, "budget_ceiling")
    assert operator.ok("PUT", "/budget", {"limit_usd": 5})["limit_usd"] == 5
    operator.ok("DELETE", "/budget")
    assert operator.ok("GET", "/budget")["limit_usd"] == 50


def test_only_staff_reach_beyond_one_tenant(team):
    staff, operator = team.person("sam", role="staff"), team.person("lee", role="operator")
    ann = team.person("ann")
    created = ann.ok("POST", "/sessions", {"prompt": "hi"})
    turn = ann.ok("GET", "/sessions/{session_id}/turns/{turn_id}".format(**created))
    assert turn["posted_by"] == "ann"
    for url in ("/secrets?shared=true", "/usage?tenants=all", "/failures?tenants=all"):
        assert operator.refusal("GET", url) == (403, "iam_required")
        staff.ok("GET", url)
    assert operator.refusal("GET", "/usage?group_by=tenant") == (403, "iam_required")
    eventually(lambda: team.tenant in staff.send("GET", "/usage?group_by=tenant").text)


def test_an_operators_rating_stands_beside_the_users(rig, team):
    ann, lee = team.person("ann"), team.person("lee", role="operator")
    created = ann.ok("POST", "/sessions", {"prompt": rig.plan()})
    turn = "/sessions/{session_id}/turns/{turn_id}".format(**created)
    ann.ok("GET", f"{turn}?wait=25")
    lee.ok("PUT", f"{turn}/feedback", {"rating": "down"})
    own = ann.ok("PUT", f"{turn}/feedback", {"rating": "down", "comment": "Too slow."})
    theirs = lee.ok("PUT", f"{turn}/feedback", {"rating": "up", "comment": "The user is wrong."})
    assert [ann.ok("GET", turn)[it] for it in ("feedback", "ratings")] == [own, [own]]
    for rating in ("up", "down"):
        [listed] = lee.ok("GET", f"/feedback?rating={rating}")["items"]
        assert (listed["feedback"], listed["ratings"]) == (own, [theirs, own])
    lee.ok("DELETE", f"{turn}/feedback")
    assert lee.ok("GET", turn)["ratings"] == [own]
