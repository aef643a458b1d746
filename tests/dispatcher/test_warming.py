"""Warming readies a worker, changes nothing, and cannot be used to run up a bill."""

import time

from baton import Client
from lambdas.tenants.warming import MAX_SESSIONS
from lambdas.turns.wakeups import WakeUp


def calls(rig, function, text):
    return [
        it for it in rig.calls() if it["function"] == function and text in str(it.get("params"))
    ]


def test_warming_reads_the_session_and_writes_nothing(rig):
    tenant = rig.tenant()
    session = Client(rig.stack.url, tenant=tenant).create_session()
    before, dispatcher = rig.items(session.id), rig.stack.functions["dispatcher"]
    for age in (60, 0):
        body = WakeUp(tenant=tenant, session_id=session.id, warm=True, not_before=time.time() - age)
        dispatcher.invoke(
            {"Records": [{"body": body.model_dump_json(), "eventSourceARN": "timers"}]}
        )
    made = [it["operation"] for it in calls(rig, "dispatcher", session.id)]
    assert made == ["GetItem", "BatchGetItem", "Invoke"]
    made = {it["operation"] for it in calls(rig, "worker", session.id)}
    assert made - {"Query"} == {"GetItem", "BatchGetItem"}
    assert rig.items(session.id) == before


def test_a_session_is_warmed_once_a_minute_and_a_tenant_only_so_often(rig):
    tenant = rig.tenant()
    client = Client(rig.stack.url, tenant=tenant)
    first, *others = (client.create_session().id for _ in range(MAX_SESSIONS + 1))
    trap = rig.trap("dispatcher", "throttled", '"Invoke"', tenant, once=False)  # saves the workers
    for session_id in (first, first, *others):
        reply = rig.http.post(f"/sessions/{session_id}/warm", headers={"X-Tenant-Id": tenant})
        assert reply.status_code == 202
    sent = [it["params"] for it in calls(rig, "stream", tenant) if it["operation"] == "SendMessage"]
    warmed = [WakeUp.model_validate_json(it["MessageBody"]).session_id for it in sent]
    assert warmed == [first, *others[:-1]]
    assert {it["QueueUrl"] for it in sent} == {rig.stack.queues.timer_queue_url}
    trap.unlink()
