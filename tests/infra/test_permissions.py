"""Emulators ignore IAM, so each call that the functions make is checked against the template."""

from dataclasses import replace

import pytest

from lambdas.runtime.settings import READS, Limits, Storage
from lambdas.tenants.audit import TRAIL
from tests.infra.every_call import asked_in, note_policies, refused
from tests.infra.iam import Need, allows, arn, listed, statements
from tests.kit.director import call

ROLES = {
    "api": "ApiRole",
    "stream": "ApiStreamRole",
    "dispatcher": "DispatcherRole",
    "worker": "WorkerRole",
    "janitor": "JanitorRole",
    "notifier": "NotifierRole",
    "scheduler": "SchedulerRole",
    "tracer": "TracerRole",
    "tenant": "DispatcherTenantRole",
}


@pytest.fixture(scope="module")
def asked(rig):
    """For a sample. every_call.py checks the calls of the whole run."""
    rig.complete(rig.session(), call("Write", file_path="a", content="a"), "done")
    return asked_in(rig.calls())


@pytest.fixture(scope="module")
def stacks(synthesize):
    webhook = {"webhook_url": "https://app.example.com/hooks", "webhook_secret": "baton/webhook"}
    return synthesize(
        model_provider="anthropic",
        anthropic_secret="baton/key",
        connections="github",
        otlp_endpoint="https://collector.example.com",
        otlp_headers_secret="baton/otlp-headers",
        **webhook,
    )


@pytest.fixture(scope="module")
def policies(stacks):
    found = {name: statements(stacks, role) for name, role in ROLES.items()}
    note_policies(found)
    return found


@pytest.mark.parametrize("function", READS)
def test_a_function_has_the_variables_that_it_has_locally(stacks, function):
    groups = (Limits, Storage, *READS[function])
    declared = {
        f"BATON_{name.upper()}": it for group in groups for name, it in group.model_fields.items()
    }
    given = {
        it
        for it in stacks.variables(ROLES[function].replace("Role", "Function"))
        if it.startswith("BATON_")
    }
    assert {name for name, it in declared.items() if it.is_required()} <= given <= declared.keys()


def test_the_check_fails_when_any_needed_grant_is_removed(policies, asked):
    for role, action in {(role, need.action) for role, _, need in asked}:
        without = [
            {**each, "Action": [name for name in listed(each["Action"]) if name != action]}
            for each in policies[role]
        ]
        missed = refused({role: without}, [each for each in asked if each[0] == role])
        assert {need.action for _, need in missed} == {action}


def test_a_tenants_credentials_cannot_raise_a_budget_give_orders_or_reach_the_trail(policies):
    def item(action, partition):
        return Need(f"dynamodb:{action}", "table", {"dynamodb:LeadingKeys": [partition]})

    writes = ("PutItem", "UpdateItem", "DeleteItem", "BatchWriteItem")
    parameters = [f"parameter/baton/bucket/{it}/key" for it in ("tenants/acme", "shared")]
    beyond = [
        Need("dynamodb:Scan", "table"),
        *(item(action, "#budget/acme") for action in writes),
        *(
            item(action, partition)
            for action in ("GetItem", "Query", *writes)
            for partition in (
                "#erasures",
                TRAIL.of("acme"),
                "#schedules/acme",
                "#sweep",
                "#budget/acme2",
            )
        ),
        *(Need("ssm:PutParameter", arn("ssm", each)) for each in parameters),
        Need("events:PutEvents", arn("events", "event-bus/default"), {"events:source": "baton"}),
    ]
    assert allows(policies["tenant"], item("GetItem", "#budget/acme"), "acme")
    assert [need for need in beyond if allows(policies["tenant"], need, "acme")] == []


def test_the_api_stores_tokens_and_cannot_read_them(policies):
    context = {
        "kms:ResourceAliases": ["alias/baton-dev-connections"],
        "kms:EncryptionContext:tenant": "acme",
    }
    decrypt = Need("kms:Decrypt", arn("kms", "key/id"), context)
    assert [role for role, it in policies.items() if allows(it, decrypt, "acme")] == ["tenant"]
    other_key = replace(decrypt, context=context | {"kms:ResourceAliases": ["alias/other"]})
    assert not allows(policies["tenant"], other_key, "acme")


def test_the_notifier_reads_no_session_and_speaks_only_as_baton(policies):
    session = {"dynamodb:LeadingKeys": ["acme/baton/session/0123456789abcdef/"]}
    assert not allows(policies["notifier"], Need("dynamodb:Query", "table", session))
    posing = Need("events:PutEvents", arn("events", "event-bus/default"), {"events:source": "x"})
    assert not allows(policies["notifier"], posing)


def test_scheduler_may_send_slots_and_do_nothing_else(stacks):
    granted = statements(stacks, "TimetableRole")
    assert [each["Action"] for each in granted] == ["sqs:SendMessage"]
    assert allows(granted, Need("sqs:SendMessage", "slots"))


def test_only_the_dispatcher_may_assume_the_tenant_role_and_only_with_a_tag(stacks, asked):
    trust = stacks.properties("IAM::Role", ROLES["tenant"])["AssumeRolePolicyDocument"]["Statement"]
    [dispatcher] = stacks.of_type("IAM::Role", ROLES["dispatcher"])
    assert all(each["Principal"] == {"AWS": {"Fn::GetAtt": [dispatcher, "Arn"]}} for each in trust)
    assumptions = [need for _, _, need in asked if need.resource == "tenant"]
    assert {allows(trust, need) for need in assumptions} == {True}
    assert {allows(trust, replace(need, context={})) for need in assumptions} == {False}


def test_the_workers_own_role_reaches_the_model_the_sandbox_and_its_logs_only(synthesize, stacks):
    def services(each):
        granted = statements(each, ROLES["worker"])
        return {name.partition(":")[0] for it in granted for name in listed(it["Action"])}

    assert services(stacks) == {"logs", "xray", "lambda", "secretsmanager"}
    assert services(synthesize()) == {"logs", "xray", "lambda", "bedrock"}
    for policy in stacks.of_type("S3::BucketPolicy").values():
        assert {it["Effect"] for it in policy["Properties"]["PolicyDocument"]["Statement"]} == {
            "Deny"
        }
