"""A backup, restored to an empty stack, answers every route as the original does."""

import json
import random
import re
import shutil
import uuid
from contextlib import closing
from urllib.parse import quote

import httpx
import pytest

from baton import ApiError, BatonError, Client, backups
from baton.backups import plain
from baton.backups.session_folder import SessionFolder
from baton_client.backups import Backups
from lambdas.api.openapi import document
from tests.kit.command import invoke
from tests.kit.director import bash, call, delegate, echo, until
from tests.kit.rig import PATIENCE, eventually, lines, rigged

# Names that one disk or another cannot hold, or cannot tell apart.
ODD = "echo a > README; echo b > readme; mkdir -p Dir dir empty; echo c > Dir/x; echo d > dir/y;"
ODD += r" echo e > 'a\b:c'; ln -sf README link; chmod 755 README; : > nothing"
NOT_STORED = re.compile(r"/backup|stream|/me$|/secrets|/connections|/archive|/audit")


@pytest.fixture(scope="module")
def empty():
    with rigged(agent_module="tests.kit.agent", allowed_tools=("Bash",)) as stack:
        yield stack


def generate(rig, client, dice, log):
    """A tenant's history: random work in two sessions, and all that is kept outside them."""
    sessions = [client.create_session(user=name, metadata={"n": 2**70}) for name in ("Zoë", None)]
    sessions[0].put_file("large.bin", dice.randbytes(3 * 2**20))
    steps = {
        "odd files": lambda it: rig.complete(it, bash(ODD), "ok"),
        "subagent and feedback": lambda it: it.rate(
            rig.complete(it, delegate(rig.plan("found \ud7ff")), "ok"), "down", "Too slow."
        ),
        "write": lambda it: rig.complete(
            it, call("Write", file_path="é/n.md", content=it.id), "ok"
        ),
        "upload": lambda it: it.put_file("é/n.md", dice.randbytes(20), executable=True),
        "label": lambda it: (it.rename("A title\n"), it.tag("t"), it.share("bob")),
        "fork": lambda it: sessions.append(it.fork("A fork")),
        "rewind": lambda it: it.rewind(rig.complete(it, bash("date +%N > rewound"), "ok")),
    }
    for name in dice.sample(sorted(steps), len(steps)):
        steps[name](dice.choice(sessions[:2]))
    waiting = rig.run(
        session := dice.choice(sessions), call("mcp__kit__deploy", log=str(log)), "ok"
    )
    session.wait(session.deny(waiting), timeout=PATIENCE)
    client.put_memory("MEMORY.md", b"Likes tea.", user="Zoë")
    client.put_memory("a/b.md", b"The tenant's.")
    client.set_budget(12.5, "day")
    client.create_schedule("Good morning.", cron="0 9 1 1 *", user="Zoë")
    client.pause_schedule(client.create_schedule("Later.", at="2099-01-01T00:00Z").schedule_id)
    client.put_secret("stripe", "sk_live_never_copied")


def replies(rig, tenant):
    """What each GET route answers, for each session, turn, subagent, file and schedule."""
    http = httpx.Client(base_url=f"{rig.stack.url}/v1", headers={"X-Tenant-Id": tenant}, timeout=60)
    listings = {"session_id": "session_id", "path": "path"}
    found = {}

    def visit(path):
        if missing := re.search(r"/\{(\w+)\}", path):
            field, listed = listings.get(missing[1], missing[1]), path[: missing.start()]
            for item in http.get(listed).json()["items"]:
                visit(path.replace(missing[0], f"/{quote(item[field])}", 1))
            return
        turns = (
            http.get(path.replace("/rewind", "/turns")).json()["items"] if "/rewind" in path else []
        )
        queries = [{"turn_id": it["turn_id"]} for it in turns] or [{}]
        queries += [{"user": "Zoë"}] * (path in ("/sessions", "/memory"))
        queries += [{"group_by": "user"}] * (path == "/usage")
        queries += [{"format": "patch"}] * path.endswith("/changes")
        for query in queries:
            reply = http.get(path, params=query, follow_redirects=True)
            # A restored session gets a full lifetime.
            body = re.sub(rb'("updated_at":"[^"]+"),"expires_at":"[^"]+"', rb"\1", reply.content)
            found[path, str(query)] = reply.status_code, body

    for path, operations in json.loads(document())["paths"].items():
        if "get" in operations and not NOT_STORED.search(path):
            visit(path.removeprefix("/v1"))
    return found


def text_of(directory):
    return b"".join(it.read_bytes() for it in directory.rglob("*") if it.is_file())


def test_a_restored_tenant_answers_every_route_the_same(rig, empty, tmp_path):
    tenant, directory, log = f"Ténant|{uuid.uuid4()}", tmp_path / "backup", tmp_path / "log"
    client = Client(rig.stack.url, tenant=tenant)
    generate(rig, client, random.Random(1), log)
    header = client.headers["X-Tenant-Id"]
    report = backups.back_up(client, directory)
    assert (report.copied, report.problems) == (5, [])
    assert b"sk_live" not in text_of(directory)
    paths = [str(it.relative_to(directory)).casefold() for it in directory.rglob("*")]
    assert len(paths) == len(set(paths)), "two names that a Mac takes for one"
    assert not any(it.is_symlink() for it in directory.rglob("*"))

    calls_before = len(empty.calls())
    report = backups.restore(Client(empty.stack.url), directory, resume_schedules=True)
    assert (report.copied, report.problems) == (5, [])
    assert any("secrets" in note for note in report.notes)
    before, after = replies(rig, header), replies(empty, header)
    assert len(before) > 50
    for route, reply in before.items():
        assert after[route] == reply, route
    sent = {it.get("operation") for it in empty.calls()[calls_before:]}
    trail = [
        it.but(restored=True) for it in client.audit() if it.action not in ("backup", "export")
    ]
    brought = Client(empty.stack.url, tenant=tenant).audit()
    assert [it for it in brought if it.restored and it.action != "backup"] == trail != []
    assert not sent & {"SendMessage", "Invoke", "PutEvents"}

    again = backups.restore(Client(empty.stack.url), directory)
    assert (again.copied, again.unchanged, again.problems) == (0, 5, [])
    assert replies(empty, header) == before


def test_a_restored_approval_can_never_run(rig, empty, tmp_path):
    client, log = Client(rig.stack.url, tenant=rig.tenant()), tmp_path / "log"
    session = client.create_session()
    waiting = rig.run(session, call("mcp__kit__deploy", log=str(log)), "ok")
    backups.back_up(client, tmp_path / "backup")
    backups.restore(there := Client(empty.stack.url, tenant=rig.tenant()), tmp_path / "backup")
    with pytest.raises(ApiError, match="not waiting"):
        there.session(session.id).allow(waiting)
    assert empty.complete(there.session(session.id), "next").result == "next"
    assert (list(there.waiting()), lines(log)) == ([], [])


@pytest.mark.parametrize("by_release_3", [False, True])
def test_a_backup_is_not_emptied_by_another_stack(rig, empty, tmp_path, by_release_3):
    client = Client(rig.stack.url, tenant=(tenant := rig.tenant()))
    session = client.create_session()
    backups.back_up(client, tmp_path)
    if by_release_3:
        index = plain.read_json(tmp_path / "backup.json")
        plain.write_json(tmp_path / "backup.json", {k: index[k] for k in index.keys() - {"stack"}})
    before = text_of(tmp_path)
    done = invoke("backup", tmp_path, "--url", empty.stack.url, "--tenant", tenant)
    assert (done.returncode, "another stack" in done.stderr, text_of(tmp_path)) == (5, True, before)
    assert backups.back_up(client, tmp_path).unchanged == 1

    session.delete()  # its id stays taken, so a restore must bring back that very session
    assert backups.restore(client, tmp_path).copied == 1
    assert (session.info().turns, list(client.sessions(deleted=True))) == (0, [])


def test_spend_counts_once_after_an_erasure_and_a_restore(rig, tmp_path):
    client = Client(rig.stack.url, tenant=(tenant := rig.tenant()))
    spent = sum(rig.complete(client.create_session(user=it)).cost_usd for it in ("ann", "bob"))
    backups.back_up(client, tmp_path)

    def by_user():
        return {it.user: it.turns for it in client.usage(group_by="user").items}

    for _ in range(2):
        client.erase(tenant, user="ann")
        eventually(lambda: "ann" not in by_user())
        assert backups.restore(client, tmp_path).problems == []
        assert by_user() == {"ann": 1, "bob": 1}
        assert client.budget().spent_usd == client.usage().total.cost_usd == pytest.approx(spent)


def test_a_running_session_is_copied_as_of_one_moment_and_goes_on(rig, empty, tmp_path):
    client = Client(rig.stack.url, tenant=rig.tenant())
    session, go = client.create_session(), tmp_path / "go"
    plan = (bash("echo 1 > first"), bash(f"{until(go)}; echo 2 > second"), bash("ls"), echo)
    turn = session.send(rig.plan(*plan))
    eventually(lambda: sum(it.type == "tool_call" for it in session.events(follow=False)) == 2)
    backups.back_up(client, tmp_path / "backup", session_id=session.id)
    go.touch()
    assert session.wait(turn, timeout=PATIENCE).result.split() == ["first", "second"]

    there = Client(empty.stack.url, tenant="laptop")
    [note] = backups.restore(there, tmp_path / "backup").notes
    assert "unfinished turn" in note
    copy = there.session(session.id)
    assert (copy.turn(turn.turn_id).status, [it.path for it in copy.files()]) == (
        "cancelled",
        ["first"],
    )
    assert empty.complete(copy, bash("ls"), echo).result == "first"  # and no command ran again
    events = list(copy.events(follow=False))
    assert [it.id for it in events] == list(range(1, len(events) + 1))


@pytest.fixture
def three(rig):
    """A tenant with three sessions of two users, and no turns."""
    client = Client(rig.stack.url, tenant=rig.tenant())
    sessions = [client.create_session(user=user) for user in ("ann", "ann", "bob")]
    for session in sessions:
        session.put_file("kept.txt", session.id.encode())
        session.rename("A title")
    return client, sessions


def folder_of(directory, session):
    return next(directory.glob(f"tenants/*/sessions/{session.id}"))


def test_a_second_run_copies_only_what_changed_or_is_damaged(three, tmp_path, monkeypatch):
    client, (changed, damaged, deleted) = three

    def interrupt(report):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backups.back_up(client, tmp_path, progress=interrupt)
    report = backups.back_up(client, tmp_path)
    assert (report.copied, report.unchanged) == (2, 1)

    changed.put_file("new.txt", b"new")
    (folder_of(tmp_path, damaged) / "transcript.jsonl").write_text("")
    deleted.delete()
    fetched, fetch = [], backups.backing_up.fetch_contents
    monkeypatch.setattr(
        backups.backing_up, "fetch_contents", lambda *it: fetched.append(len(it[2])) or fetch(*it)
    )
    report = backups.back_up(client, tmp_path)
    assert (report.copied, report.unchanged, sorted(fetched)) == (2, 0, [1, 1])
    assert (folder_of(tmp_path, changed) / "workspace/new.txt").read_bytes() == b"new"
    assert list(tmp_path.glob(f"tenants/*/removed/sessions/{deleted.id}/workspace/kept.txt"))
    assert backups.back_up(client, tmp_path).copied == 0


def test_what_was_erased_since_a_backup_is_restored_from_removed_to_its_own_tenant(rig, tmp_path):
    client, anyone = Client(rig.stack.url, tenant=(name := rig.tenant())), Client(rig.stack.url)
    first, second = client.create_session(), client.create_session()
    schedule = client.create_schedule("Report.", cron="0 9 29 2 *")
    backups.back_up(client, tmp_path / "backup")
    client.erase(name)
    eventually(lambda: not rig.items("#erasures"))
    for _ in range(2):
        backups.back_up(client, tmp_path / "backup")
    [removed] = tmp_path.glob("backup/tenants/*/removed")
    assert str(removed) in backups.restore(anyone, tmp_path / "backup").notes[-1]

    shutil.copytree(removed / "sessions" / first.id, tmp_path / "stray")
    with pytest.raises(BatonError, match="--tenant"):
        backups.restore(anyone, tmp_path / "stray")
    backups.restore(anyone, removed / "sessions" / first.id)
    assert [it.session_id for it in client.sessions()] == [first.id]
    assert backups.restore(anyone, removed).problems == []
    assert second.info().turns == 0
    assert [it.schedule_id for it in client.schedules()] == [schedule.schedule_id]


def test_a_session_whose_id_has_passed_to_another_stays_in_the_backup(rig, tmp_path):
    client = Client(rig.stack.url, tenant=rig.tenant())
    for content in (b"first", b"second", b"third"):
        session = client.create_session(idempotency_key="same")
        for each in (b"a draft", content):
            session.put_file("a.txt", each)
            assert backups.back_up(client, tmp_path).copied == 1
        session.delete(purge=True)
    backups.back_up(client, tmp_path)
    kept = {it.read_bytes(): it for it in tmp_path.glob("tenants/*/removed/**/workspace/a.txt")}
    assert kept.keys() == {b"first", b"second", b"third"}
    assert backups.restore(client, kept[b"second"].parents[1]).problems == []
    assert session.get_file("a.txt") == b"second"


def test_a_restore_names_damage_and_conflicts_and_restores_the_rest(rig, three, tmp_path):
    client, (torn, taken, good) = three
    backups.back_up(client, tmp_path)
    (folder_of(tmp_path, torn) / "workspace/kept.txt").write_text("cut o")
    for path in folder_of(tmp_path, good).glob("*.json*"):  # as an editor on Windows saves them
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    other = Client(rig.stack.url, tenant=rig.tenant())
    other.import_session(taken.id, [{"type": "user", "uuid": "u", "message": {"content": "Mine"}}])

    done = invoke(
        "restore", tmp_path, "--url", rig.stack.url, "--tenant", other.headers["X-Tenant-Id"]
    )
    assert (done.returncode, "1 copied" in done.stdout) == (1, True)
    assert re.search(f"{torn.id}/workspace/kept.txt is missing, or was changed", done.stderr)
    assert re.search(f"{taken.id}: Another version", done.stderr)
    assert {it.session_id for it in other.sessions()} == {taken.id, good.id}
    assert "Mine" in str(list(other.session(taken.id).messages()))
    assert other.session(good.id).get_file("kept.txt") == good.id.encode()


def test_one_session_that_times_out_does_not_stop_the_others(three, tmp_path, monkeypatch):
    client, (slow, *_) = three
    get = Backups.get

    def time_out(api, kind, session_id, **options):
        if session_id == slow.id:
            raise ApiError(504, "gateway_timeout", "Endpoint request timed out")
        return get(api, kind, session_id, **options)

    monkeypatch.setattr(Backups, "get", time_out)
    report = backups.back_up(client, tmp_path)
    assert (report.copied, [slow.id in it for it in report.problems]) == (2, [True])


def test_a_restore_that_is_cut_off_shows_nothing(rig, three, tmp_path):
    client, (session, *_) = three
    backups.back_up(client, tmp_path, session_id=session.id)
    name = rig.tenant()
    other = Client(rig.stack.url, tenant=name, retry_for=0)
    trap = rig.trap("api", "denied", name, "r/restored")
    with pytest.raises(Exception, match="denied"):
        backups.restore(other, tmp_path)
    assert (rig.has_sprung(trap), list(other.sessions())) == (True, [])
    assert backups.restore(other, tmp_path).copied == 1


def test_a_users_backup_has_only_theirs_and_their_restored_data_goes_with_their_erasure(
    rig, three, tmp_path
):
    client, sessions = three
    for user in ("ann", "bob"):
        client.put_memory("MEMORY.md", f"About {user}".encode(), user=user)
        client.create_schedule(f"For {user}", cron="0 9 1 1 *", user=user)
    connection = "--url", rig.stack.url, "--tenant", client.headers["X-Tenant-Id"]
    assert "3 copied" in invoke("backup", tmp_path, "--user", "ann", *connection).stdout
    assert not re.search(f"bob|{sessions[2].id}".encode(), text_of(tmp_path))
    assert "something else" in invoke("backup", tmp_path, *connection).stderr

    other = Client(rig.stack.url, tenant=(name := rig.tenant()))
    backups.restore(other, tmp_path)
    assert [(it.prompt, it.paused) for it in other.schedules()] == [("For ann", True)]
    assert other.get_memory("MEMORY.md", user="ann") == b"About ann"
    other.erase(name, user="ann")
    eventually(lambda: not [*other.sessions(), *other.schedules(), *other.memory(user="ann")])


def test_a_backup_of_the_deployment_has_every_tenant(rig, empty, tmp_path):
    names = [f"Case-{uuid.uuid4()}", f"auth0|{uuid.uuid4()}"]
    names.append(names[0].lower())
    for name in names:
        Client(empty.stack.url, tenant=name).create_session(metadata={"of": name})
    Client(empty.stack.url, tenant=(only_a_budget := rig.tenant())).set_budget(7)
    assert backups.back_up(Client(empty.stack.url), tmp_path, all_tenants=True).problems == []
    problems = backups.restore(rig.client, tmp_path).problems
    assert all("there already" in each for each in problems)  # the other tests' tenants
    for name in names:
        assert [it.metadata for it in Client(rig.stack.url, tenant=name).sessions()] == [
            {"of": name}
        ]
    assert Client(rig.stack.url, tenant=only_a_budget).budget().limit_usd == 7


def test_a_newer_format_is_refused_by_name(tmp_path):
    plain.write_json(tmp_path / "session.json", {"format": 2})
    with pytest.raises(plain.DamagedError, match="format 2, which needs a newer Baton"):
        SessionFolder(tmp_path).read()


@pytest.mark.parametrize("values", [[], [{"b": 2**70, "a": "Zoë"}], [1.5, "\ud800\n\u2028", None]])
def test_a_list_that_is_never_held_whole_has_the_checksum_of_one_that_is(values, tmp_path):
    with closing(plain.Spool()) as spool:
        for value in values:
            spool.append(value)
        plain.write_lines(path := tmp_path / "audit.jsonl", spool)
        assert list(spool) == values
    assert plain.checksum_of_list(plain.read_lines(path)) == plain.checksum(values)
