"""Every route once, and the faults that make a function call something more."""

import io
import os
import uuid
from zipfile import ZipFile

from baton import Client
from store_adapter import encode
from tests.kit.clock import schedule_soon
from tests.kit.command import invoke
from tests.kit.director import bash, call, delegate
from tests.kit.rig import PATIENCE, eventually
from tests.kit.world import noise

TENANT, USER = "auth0|abc", "ada"


def use(rig, receiver, provider, directory):
    client = Client(rig.stack.url, tenant=TENANT)
    _tenant(client)
    _connections(client, provider)
    scheduled = schedule_soon(client, rig.plan("by the clock"), user=USER)
    session = client.create_session(user=USER, tools=[{"name": "locate"}])
    receiver.answers[session.id] = [503]
    last = _turns(rig, client, session)
    _reading(rig, client, session)
    _judging(rig, session, last)
    _copying(rig, client, session, last)
    _agui(rig)
    _schedules(rig, client, scheduled)
    _backing_up(rig, session, directory)
    eventually(lambda: len(receiver.posts(session.id)) > 1)
    _removing(rig, client, session)


def _tenant(client):
    client.set_budget(5)
    client.put_secret("own", "one")
    client.put_secret("shared", "two", shared=True)
    assert [it.name for it in client.secrets()] == ["own"]
    assert [it.name for it in client.secrets(shared=True)] == ["shared"]
    for path in ("MEMORY.md", "doomed.md"):
        client.put_memory(path, os.urandom(20_000).hex().encode(), user=USER)
    assert client.get_memory("MEMORY.md", user=USER)
    client.delete_memory("doomed.md", user=USER)
    assert len(list(client.memory(user=USER))) == 1


def _connections(client, provider):
    client.put_secret("oauth", provider.client_secret, shared=True)
    for user in (USER, "bob"):
        client.put_connection("github", **provider.issue(user, expires_in=1), user=user)
    assert [it.state for it in client.connections(user="bob")] == ["connected"]
    client.delete_connection("github", user="bob")


def _get(rig, path, **query):
    reply = rig.http.get(path, params=query, headers={"X-Tenant-Id": TENANT})
    assert not reply.is_error, reply.text


def _turns(rig, client, session):
    session.put_file("large", os.urandom(5_000_000))
    session.put_file("doomed", b"x")
    steps = call("mcp__own__later"), delegate(rig.plan()), bash("cp large copy; rm doomed")
    steps += (call("mcp__client__locate"),)
    session.warm()
    rig.trap("worker", "kill", "c/main/", session.id)
    rig.trap("dispatcher", "denied", "GetItem", session.id)
    waiting = session.run(f"{rig.plan(*steps, 'done')} {noise(100_000)}", timeout=PATIENCE)
    eventually(lambda: rig.sent_timers(session.id))
    eventually(lambda: list(client.waiting()))
    waiting = session.wait(session.allow(waiting, remember=True), timeout=PATIENCE)
    forget = f"/sessions/{session.id}/remembered/Bash"
    rig.http.delete(forget, headers={"X-Tenant-Id": TENANT}).raise_for_status()
    assert list(session.stream(session.send_result(waiting, "here")))
    assert session.turn(waiting.turn_id).status == "completed"
    eventually(lambda: list(client.schedules(session_id=session.id)))
    return session.cancel(waiting)


def _reading(rig, client, session):
    session.rename("A secret title")
    session.get_file("copy")
    session.delete_file("copy")
    listings = session.messages, session.files, session.turns, client.sessions, client.agents
    assert all(list(listing()) for listing in listings)
    [subagent] = session.subagents()
    assert list(session.subagent_messages(subagent.agent_id))
    assert list(session.events(follow=False))
    assert (session.info().turns, client.budget().limit_usd) == (1, 5)
    assert client.usage().total.turns
    assert client.me().staff
    _get(rig, f"/sessions/{session.id}/stream")
    _get(rig, f"/sessions/{session.id}/archive")


def _judging(rig, session, turn):
    session.rate(turn, "down", "Too slow.")
    for path in ("/feedback", "/failures", "/usage"):
        _get(rig, path, tenants="all")
    session.delete_feedback(turn)
    assert session.prompt(turn)
    assert list(session.turn_messages(turn))
    assert list(session.changes(turn))
    assert session.patch(turn)
    assert list(session.preview_rewind(turn))


def _copying(rig, client, session, turn):
    entries, imported = list(session.transcript()), str(uuid.uuid4())
    client.import_session(imported, entries[:-4])
    client.import_session(imported, entries)
    (fork := session.fork()).delete()
    fork.restore()
    with ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("unpacked", os.urandom(100_000))
    fork.put_archive(archive.getvalue())
    fork.delete(purge=True)
    session.fork(before_turn=turn)
    # Erasing a reader changes the sessions of other users.
    client.create_session(user="bob").share(USER)
    session.rewind(turn)


def _backing_up(rig, session, directory):
    assert session.redact("A secret title").replaced
    _get(rig, "/backup/tenants")
    for command, tenant in (("backup", TENANT), ("restore", "a copy")):
        done = invoke(command, directory, "--url", rig.stack.url, "--tenant", tenant)
        assert done.returncode == 0, done.stderr


def _agui(rig):
    messages = [{"id": "1", "role": "user", "content": rig.plan("over AG-UI")}]
    run = {"threadId": "thread", "runId": "run", "messages": messages}
    reply = rig.http.post("/agui/default", json=run, headers={"X-Tenant-Id": TENANT})
    assert "RUN_FINISHED" in reply.text


def _schedules(rig, client, scheduled):
    run = eventually(lambda: client.schedule(scheduled.schedule_id).last_run)
    assert run.error is None
    client.delete_schedule(scheduled.schedule_id)
    again = client.create_schedule(rig.plan(), cron="0 9 29 2 *", session_id=run.session_id)
    for change in (client.pause_schedule, client.resume_schedule, client.run_schedule):
        change(again.schedule_id)
    assert len(list(client.schedules())) == 1
    scheduler = rig.stack.emulator.client("scheduler")
    entries = (
        scheduler.get_schedule(Name=it["Name"]) for it in scheduler.list_schedules()["Schedules"]
    )
    [slot] = (it["Target"]["Input"] for it in entries)
    orphan = slot.replace(again.schedule_id, "0" * 16).replace('"entered_at":1', '"entered_at":')
    for body in (slot, orphan):
        record = {"messageId": "m", "body": body, "attributes": {"SentTimestamp": "0"}}
        rig.stack.functions["scheduler"].invoke({"Records": [record]})


def _removing(rig, client, session):
    def delete_midway(_request):
        session.delete(purge=True)
        return "too late"

    client.create_schedule("Gone with it.", cron="0 9 29 2 *", session_id=session.id)
    session.send(rig.plan(delete_midway))
    eventually(lambda: encode(TENANT) not in str([it["pk"] for it in rig.items(session.id)]))
    rig.stack.functions["dispatcher"].wait_until_idle()
    rig.stack.functions["janitor"].invoke({})
    client.delete_budget()
    client.delete_secret("shared", shared=True)
    client.erase(TENANT, user=USER)
    eventually(lambda: not list(client.schedules()) and not rig.items("#erasures"))
    client.erase(TENANT)
    eventually(lambda: not list(client.secrets()) and not rig.items("#erasures"))
