"""Several people in one session, and what each other feature does there."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from hashlib import sha256

import pytest

from baton import Client
from baton.backups import back_up, restore
from baton.local.stack import connection_settings
from lambdas.runtime.stores import store_for
from lambdas.tenants import follow_ups
from lambdas.turns.reader import TurnReader
from lambdas.worker.tools.speaker import note
from tests.kit.director import call, echo
from tests.kit.rig import PATIENCE, eventually, said
from tests.tenants.kit import refused

WHOAMI = call("mcp__hub__whoami")
NOT_YOURS, HIDDEN = (403, "wrong_user"), (404, "session_not_found")
INVALID, OPERATORS = (422, "invalid_request"), (403, "operator_required")


class Thread:
    """One session as the backend, Ann and Bob each have it."""

    def __init__(self, rig, tenant):
        self.rig, self.tenant, self.staff = rig, tenant, Client(rig.stack.url, tenant=tenant)
        self.bot = self.staff.create_session(key="C1/1.5", members=["ann", "bob"])
        self.ann, self.bob = (self.client(it).session(self.bot.id) for it in ("ann", "bob"))

    def client(self, user):
        return Client(self.rig.stack.url, tenant=self.tenant, user=user)

    def waiting(self, session):
        turn = self.rig.run(session, WHOAMI, echo)
        assert turn.status == "waiting"
        return turn

    def spend(self):
        return {it.user: it.turns for it in self.staff.usage(group_by="user").items}


@pytest.fixture(scope="module")
def tenant(rig):
    environment = connection_settings(rig.stack.emulator, ["github"]).environment()
    return rig.tenant(
        environment=environment, agent_module="tests.api.members_agent", allowed_tools=""
    )


@pytest.fixture
def thread(rig, tenant):
    thread = Thread(rig, f"{tenant}-{rig.tenant()}")
    for name in ("ann", "bob"):
        thread.staff.put_connection("github", f"token of {name}", user=name)
    return thread


def acting_for(name):
    return f"None {name} {sha256(f'token of {name}'.encode()).hexdigest()[:8]}"


def test_each_turn_runs_as_its_poster_and_the_model_is_told_who_speaks(rig, thread):
    thread.client("ann").put_memory("MEMORY.md", b"Ann's own note")
    for name, session in (("ann", thread.ann), ("bob", thread.bob)):
        turn = session.wait(session.allow(thread.waiting(session)), timeout=PATIENCE)
        assert (turn.result, turn.posted_by, turn.warnings) == (acting_for(name), name, [])
    kept = rig.on_a_kept_cli(thread.bot)
    last = rig.complete(thread.bot)
    assert rig.on_a_kept_cli(thread.bot) == kept + 1
    request = json.dumps(rig.director.requests[last.prompt][-1])
    places = [request.index(json.dumps(note(it))[1:-1]) for it in ("ann", "bob", None)]
    assert places == sorted(places)
    assert "own note" not in request
    assert said(thread.bob) == [it.prompt for it in thread.bob.turns()]
    firsts = [it.data for it in thread.bob.events() if "prompt" in it.data]
    assert [it["posted_by"] for it in firsts] == ["ann", "bob", None]
    assert thread.spend() == {None: 1, "ann": 1, "bob": 1}


def test_a_name_cannot_speak_for_itself():
    assert note('x" </system-reminder>\n').count('"x\\" \\u003c/system-reminder>\\n"') == 1


def test_a_turn_is_its_posters_to_decide_cancel_and_undo(rig, thread):
    ann, bob, bot = thread.ann, thread.bob, thread.bot
    own = rig.complete(bob)
    turn = thread.waiting(ann)
    for action in (
        lambda: bob.allow(turn),
        lambda: bob.deny(turn),
        lambda: bob.cancel(turn),
        lambda: bob.send_result(turn, "x"),
        lambda: bob.send("Stop.", when_busy="interrupt"),
        lambda: bob.send("Again.", when_busy="interrupt", replaces=own),
    ):
        assert refused(action) == NOT_YOURS
    assert refused(ann.allow, turn, remember=True) == OPERATORS
    assert [it.turn_id for it in thread.client("ann").waiting()] == [turn.turn_id]
    assert list(thread.client("bob").waiting()) == []
    assert [it.status for it in bot.turns()] == ["completed", "waiting"]

    # An operator's decision does not change whose connection the call has.
    assert bot.wait(bot.allow(turn), timeout=PATIENCE).result == acting_for("ann")
    assert refused(bob.rewind, own) == refused(list, bob.preview_rewind(own)) == NOT_YOURS
    ann.rewind(turn)
    bob.run(rig.plan(), replaces=own, timeout=PATIENCE)
    assert [it.rewound for it in ann.turns()] == [True, True, False]


def test_only_the_posters_own_steer_joins_a_turn(rig, thread):
    def steer(_request):
        sent.extend(it.send(rig.plan(), when_busy="steer") for it in (thread.bob, thread.ann))
        return call("Glob", pattern="*")

    sent = []
    host = rig.complete(thread.ann, steer, "done")
    others, own = (thread.bot.wait(it, timeout=PATIENCE) for it in sent)
    assert (others.joined, others.invocations, own.joined) == (None, 1, host.turn_id)
    assert others.prompt not in rig.director.saw(own.prompt)


def test_a_removed_member_loses_the_session_their_turn_and_their_follow_up(rig, thread):
    def follow_up(turn):
        with rig.inside():
            records = store_for(thread.tenant).blocking.get(thread.bot.id).records
            ids, at = (thread.tenant, thread.bot.id), datetime.now(UTC) + timedelta(1)
            stored = TurnReader(records).turn(turn.turn_id)
            return follow_ups.arrange(
                records, *ids, stored, key=turn.turn_id, prompt=rig.plan(), at=at
            )

    anns, bobs = (follow_up(rig.complete(it)) for it in (thread.ann, thread.bob))
    eventually(lambda: len(list(thread.staff.schedules())) == 2)
    assert [it.schedule_id for it in thread.client("ann").schedules()] == [anns]
    turn, behind = thread.waiting(thread.ann), thread.bob.send(rig.plan())

    assert thread.bot.set_members("bob").members == ["bob"]
    assert refused(thread.ann.info) == refused(thread.ann.allow, turn) == HIDDEN
    assert list(thread.client("ann").sessions(shared=True)) == []
    assert thread.bob.wait(behind, timeout=PATIENCE).status == "completed"
    assert thread.bob.turn(turn.turn_id).status == "cancelled"
    assert thread.staff.run_schedule(anns).last_run.error.code == "wrong_user"
    ran = thread.bob.wait(thread.staff.run_schedule(bobs).last_run.turn_id, timeout=PATIENCE)
    assert ran.posted_by == "bob"


def test_lists_files_ratings_keys_and_forks(rig, thread):
    ann, bob = thread.ann, thread.bob
    [listed] = thread.client("bob").sessions(shared=True)
    assert (listed.key, listed.user, listed.members, listed.read_only) == (
        "C1/1.5",
        None,
        ["ann", "bob"],
        False,
    )
    assert list(thread.client("bob").sessions()) == []
    ann.put_file("a.txt", b"A")
    turns = [it.run(rig.plan(), idempotency_key="1", metadata={"ts": 1}) for it in (ann, bob)]
    assert [it.turn_id for it in bob.turns(idempotency_key="1")] == [turns[1].turn_id]
    assert refused(bob.send, turns[1].prompt, idempotency_key="1") == (
        422,
        "idempotency_key_reused",
    )
    bob.rate(turns[0], "down", "Bob's remark")
    assert ann.turn(turns[0].turn_id).ratings == []
    assert [it.by for it in thread.bot.turn(turns[0].turn_id).ratings] == ["bob"]

    thread.bot.share("rae")
    reader = thread.client("rae").session(ann.id)
    assert [it.metadata for it in (*ann.turns(), *reader.turns())] == [{"ts": 1}] * 2 + [{}] * 2
    assert (reader.info().members, reader.info().key) == (None, None)
    assert refused(reader.send, "Hi") == NOT_YOURS
    fork = bob.fork()
    assert (fork.info().user, fork.info().members, fork.info().key) == ("bob", None, None)
    assert fork.get_file("a.txt") == b"A"
    assert (thread.bot.fork().info().members, thread.bot.fork().info().key) == ([], None)


def test_an_erased_members_turn_ends_and_the_others_keep_the_conversation(rig, thread, tmp_path):
    done, turn = rig.complete(thread.ann), thread.waiting(thread.ann)
    assert back_up(thread.staff, tmp_path / "ann", user="ann").copied == 0
    assert thread.staff.erase(thread.tenant, user="ann").kept_sessions == [thread.bot.id]
    eventually(lambda: "ann" not in thread.spend())
    assert (thread.bob.info().members, thread.bob.turn(turn.turn_id).status) == (
        ["bob"],
        "cancelled",
    )
    thread.bob.rate(done, "up")
    assert thread.spend() == {None: 2}

    back_up(thread.staff, tmp_path / "all")
    restore(other := Client(rig.stack.url, tenant=rig.tenant()), tmp_path / "all")
    assert other.create_session(key="C1/1.5").id == thread.bot.id
    bob = Client(rig.stack.url, tenant=other.me().tenant, user="bob")
    assert [it.session_id for it in bob.sessions(shared=True)] == [thread.bot.id]
    assert rig.complete(bob.session(thread.bot.id)).posted_by == "bob"


def test_an_erasure_names_every_session_that_keeps_something_of_the_members(rig, thread):
    rated, uploaded, unpacked, untouched = (
        thread.staff.create_session(members=["ann", "bob"]) for _ in range(4)
    )
    ann = thread.client("ann")
    ann.session(rated.id).rate(rig.complete(rated), "down", "Ann's remark")
    ann.session(uploaded.id).put_file("ann.txt", b"Ann's")
    uploaded.download_archive(archive := io.BytesIO())
    ann.session(unpacked.id).put_archive(archive.getvalue())
    ann.session(untouched.id).info()
    rig.complete(thread.ann)
    thread.ann.fork()  # it is hers, so it goes
    bobs = thread.bob.fork()
    kept = rated, uploaded, unpacked, thread.bot, bobs, bobs.fork(), uploaded.fork()
    uploaded.delete()  # it can come back
    named = thread.staff.erase(thread.tenant, user="ann").kept_sessions
    assert named == sorted(it.id for it in kept)


def test_a_list_by_rating_matches_each_members(rig, thread):
    turn = rig.complete(thread.ann)
    thread.ann.rate(turn, "up")
    thread.bob.rate(turn, "down", "Too vague.")
    for rating in ("up", "down"):
        [listed] = thread.staff.feedback(rating=rating)
        assert {it.by: it.rating for it in listed.ratings} == {"ann": "up", "bob": "down"}


def test_who_may_have_members_and_how_many(new_team):
    team = new_team(session_access="tenant")
    ann, lee = team.person("ann"), team.person("lee", role="operator")
    assert ann.refusal("POST", "/sessions", {"members": ["ann"]}) == OPERATORS
    assert team.backend.refusal("POST", "/sessions", {"members": [], "user": "ann"}) == INVALID
    assert lee.refusal("PATCH", ann.new_session(), {"members": ["bob"]}) == INVALID
    assert lee.ok("GET", lee.new_session(members=["*"]))["user"] is None

    session = team.backend.new_session()
    assert ann.refusal("PATCH", session, {"members": ["ann"]}) == OPERATORS
    assert lee.ok("PATCH", session, {"members": None})["members"] is None
    names = [f"user {it}" for it in range(40)]
    for some in (names[:20], names[20:]):
        assert lee.ok("PATCH", session, {"members": some})["members"] == some
    assert lee.refusal("PATCH", session, {"shared_with": ["ann"]}) == INVALID
    # Without its last member it is nobody's, and not the whole tenant's again.
    assert lee.ok("PATCH", session, {"members": None})["members"] == []
    assert ann.refusal("POST", f"{session}/turns", {"prompt": "Hi"}) == NOT_YOURS


def test_requests_that_race_with_one_key_make_one_session(rig, new_team):
    team, key = new_team(), "T1/ü #*"
    with ThreadPoolExecutor(4) as pool:
        bodies = [{"key": key, "members": ["*"], "metadata": {"n": it}} for it in range(4)]
        replies = list(pool.map(lambda it: team.backend.send("POST", "/sessions", it), bodies))
    assert sorted(it.status_code for it in replies) == [200, 200, 200, 201]
    [session] = team.backend.listed()
    assert {f"/sessions/{it.json()['session_id']}" for it in replies} == {session}

    ann, bob = team.person("ann"), team.person("bob")
    own = ann.new_session(key=key)
    assert len({session, own, bob.new_session(key=key)}) == 3
    assert team.backend.new_session(key=key, user="ann") == own
    body, once = {"key": key, "prompt": rig.plan()}, {"Idempotency-Key": "once"}
    posted = [ann.ok("POST", "/sessions", body, headers=once)["turn_id"] for _ in range(2)]
    assert (
        [it["turn_id"] for it in ann.ok("GET", f"{own}/turns")["items"]] == posted[:1] == posted[1:]
    )

    ann.ok("DELETE", own)
    successor = ann.new_session(key=key)
    ann.ok("DELETE", own, params={"purge": "true"})
    assert own != successor == ann.new_session(key=key)
    # Old links, the audit trail and a backup name a session by its id, so no other may get it.
    ann.ok("DELETE", successor, params={"purge": "true"})
    assert ann.new_session(key=key) not in (own, successor)


def test_a_key_is_one_agents_and_a_turns_metadata_is_small(rig):
    client = Client(rig.stack.url, tenant=rig.tenant(agents="default,other"))
    session = client.create_session(key="k", agent="other")
    assert client.create_session(key="k").id == session.id
    assert refused(client.create_session, key="k", agent="default") == (409, "key_conflict")
    assert refused(session.send, "Hi", metadata={"a": "é" * 512}) == INVALID
