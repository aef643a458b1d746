"""Emulators ignore IAM, so each call that the functions make is checked against the template."""

import os
import uuid
from dataclasses import replace

import pytest

from baton import Client
from tests.infra.iam import Need, allows, listed, needs, statements
from tests.kit.director import bash, delegate
from tests.kit.rig import PATIENCE, eventually, rigged
from tests.kit.world import noise

ROLES = {
    "api": "ApiRole",
    "dispatcher": "DispatcherRole",
    "worker": "WorkerRole",
    "janitor": "JanitorRole",
    "tenant": "DispatcherTenantRole",
}


def use_everything(rig):
    client = Client(rig.stack.url, tenant="auth0|abc")
    session = client.create_session()
    session.put_file("large", os.urandom(5_000_000))
    session.put_file("doomed", b"x")
    plan = rig.plan(delegate(rig.plan()), bash("cp large copy; rm doomed"), "done")
    rig.trap("worker", "kill", "c/main/")
    waiting = session.run(f"{plan} {noise(100_000)}", timeout=PATIENCE)
    eventually(lambda: rig.sent_timers(session.id))
    assert session.wait(session.allow(waiting), timeout=PATIENCE).status == "completed"
    session.cancel(waiting)
    session.rename("Title")
    session.get_file("copy")
    session.delete_file("copy")
    for listing in (session.messages, session.subagents, session.files, client.sessions):
        assert list(listing())
    entries, imported = list(session.transcript()), str(uuid.uuid4())
    client.import_session(imported, entries[:-4])
    client.import_session(imported, entries)
    session.fork().delete()
    rig.stack.functions["janitor"].invoke({})
    session.delete()
    eventually(lambda: not rig.items(session.id))


@pytest.fixture(scope="module")
def asked():
    """Each thing that IAM would have been asked: the role, its tenant tag, and the need."""
    with rigged(environment={"BATON_ANTHROPIC_SECRET": "baton/key"}) as rig:
        secrets = rig.stack.emulator.client("secretsmanager")
        secrets.create_secret(Name="baton/key", SecretString="a-key")
        use_everything(rig)
        calls = rig.calls()
    tags = {call["issued"]: call["tags"][0]["Value"] for call in calls if "issued" in call}
    return [
        ("tenant" if call["key"] in tags else call["function"], tags.get(call["key"]), need)
        for call in calls
        if "key" in call
        for need in needs(call["service"], call["operation"], call["params"])
    ]


@pytest.fixture(scope="module")
def stacks(synthesize):
    return synthesize(model_provider="anthropic", anthropic_secret="baton/key")


@pytest.fixture(scope="module")
def policies(stacks):
    return {name: statements(stacks, role) for name, role in ROLES.items()}


def refused(policies, asked):
    return [(role, need) for role, tag, need in asked if not allows(policies[role], need, tag)]


def test_every_call_is_allowed(policies, asked):
    assert {role for role, _, _ in asked} == ROLES.keys()
    assert refused(policies, asked) == []


def test_the_check_fails_when_any_needed_grant_is_removed(policies, asked):
    for role, action in {(role, need.action) for role, _, need in asked}:
        without = [
            {**each, "Action": [name for name in listed(each["Action"]) if name != action]}
            for each in policies[role]
        ]
        missed = refused({role: without}, [each for each in asked if each[0] == role])
        assert {need.action for _, need in missed} == {action}


def test_a_tenants_calls_are_refused_under_any_other_tag(policies, asked):
    own = [(tag, need) for role, tag, need in asked if role == "tenant"]
    for tag, need in own:
        assert not any(allows(policies["tenant"], need, it) for it in (tag[:-1], f"{tag}2", None))
    assert not allows(policies["tenant"], Need("dynamodb:Scan", "table"), own[0][0])


def test_only_the_dispatcher_may_assume_the_tenant_role_and_only_with_a_tag(stacks, asked):
    trust = stacks.properties("IAM::Role", ROLES["tenant"])["AssumeRolePolicyDocument"]["Statement"]
    [dispatcher] = stacks.of_type("IAM::Role", ROLES["dispatcher"])
    assert all(each["Principal"] == {"AWS": {"Fn::GetAtt": [dispatcher, "Arn"]}} for each in trust)
    assumptions = [need for _, _, need in asked if need.resource == "tenant"]
    assert {allows(trust, need) for need in assumptions} == {True}
    assert {allows(trust, replace(need, context={})) for need in assumptions} == {False}


def test_the_workers_own_role_reaches_the_model_and_its_logs_only(synthesize, stacks):
    def services(each):
        granted = statements(each, ROLES["worker"])
        return {name.partition(":")[0] for it in granted for name in listed(it["Action"])}

    assert services(stacks) == {"logs", "xray", "secretsmanager"}
    assert services(synthesize()) == {"logs", "xray", "bedrock"}
    bucket_policy = stacks.properties("S3::BucketPolicy")["PolicyDocument"]["Statement"]
    assert {each["Effect"] for each in bucket_policy} == {"Deny"}
