"""What the templates say. No emulator keeps or enforces most of this."""

import itertools
import json
import re

import pytest
from cfnlint.api import ManualArgs, lint

from infra.settings import Settings, SettingsError
from tests.kit.isolation import ROOT

JWT = {"auth": "jwt", "jwt_issuer": "https://issuer.example.com", "jwt_audience": "app"}
ANTHROPIC = {"model_provider": "anthropic", "anthropic_secret": "baton/key"}
CONTAINER = {"packaging": "container"}
EXTRAS = {
    "kms_key_arn": "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab",
    "cors_origins": "https://app.example.com",
    "alarm_email": "ops@example.com",
    "stage": "prod",
}
COMBINATIONS = [
    *(a | b | c for a, b, c in itertools.product(({}, JWT), ({}, ANTHROPIC), ({}, CONTAINER))),
    EXTRAS,
]

# A change to any of these makes CloudFormation replace the resource, and strands every session.
IDENTITY = {
    "DynamoDB::Table": (
        "StorageTable",
        {
            "KeySchema": [
                {"AttributeName": "pk", "KeyType": "HASH"},
                {"AttributeName": "sk", "KeyType": "RANGE"},
            ],
            "AttributeDefinitions": [
                {"AttributeName": "pk", "AttributeType": "S"},
                {"AttributeName": "sk", "AttributeType": "S"},
                {"AttributeName": "listed_at", "AttributeType": "N"},
            ],
            "TableName": None,
            "LocalSecondaryIndexes": None,
            "ImportSourceSpecification": None,
        },
    ),
    "S3::Bucket": (
        "StorageBucket",
        {"BucketName": None, "BucketNamePrefix": None, "BucketNamespace": None},
    ),
}


def findings(template):
    # W3005 is about the redundant DependsOn that the CDK writes for every function.
    return lint(json.dumps(template), config=ManualArgs(ignore_checks=["W3005"]))


@pytest.fixture(scope="module")
def default(synthesize):
    return synthesize()


@pytest.mark.parametrize("context", COMBINATIONS, ids=lambda it: "+".join(it) or "default")
def test_each_combination_passes_review_and_replaces_neither_table_nor_bucket(synthesize, context):
    stacks = synthesize(**context)
    assert findings(stacks.data) + findings(stacks.service) == []
    for kind, (logical_id, identity) in IDENTITY.items():
        resource = stacks.data["Resources"][logical_id]
        assert resource["Type"] == f"AWS::{kind}"
        assert {name: resource["Properties"].get(name) for name in identity} == identity
        assert resource["DeletionPolicy"] == resource["UpdateReplacePolicy"] == "Retain"
    method = stacks.properties("ApiGateway::Method", "ApiRestApiproxyANY")
    assert method["AuthorizationType"] == ("NONE" if "auth" in context else "AWS_IAM")


def test_the_review_does_find_faults(new_app):
    from aws_cdk import Stack, aws_sqs

    aws_sqs.Queue(Stack(app := new_app(), "Careless"), "Queue")
    with pytest.raises(RuntimeError, match="AwsSolutions-SQS4"):
        app.synth()


def test_the_data_expires_by_its_heads_alone_and_is_private(default):
    table, bucket = default.properties("DynamoDB::Table"), default.properties("S3::Bucket")
    assert table["TimeToLiveSpecification"] == {"AttributeName": "expires_at", "Enabled": True}
    assert table["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert (table["BillingMode"], table["DeletionProtectionEnabled"]) == ("PAY_PER_REQUEST", True)
    assert not {"LifecycleConfiguration", "VersioningConfiguration"} & bucket.keys()
    assert all(bucket["PublicAccessBlockConfiguration"].values())


def test_each_timeout_outlasts_the_one_inside_it(default):
    worker, dispatcher = (default.properties("Lambda::Function", n) for n in ("Worker", "Dispatch"))
    visibility = default.properties("SQS::Queue", "QueuesTurns")["VisibilityTimeout"]
    assert worker["Timeout"] < dispatcher["Timeout"] < visibility
    assert dispatcher["Timeout"] <= 900
    assert dispatcher["RecursiveLoop"] == "Allow"
    assert worker["TenancyConfig"] == {"TenantIsolationMode": "PER_TENANT"}


def test_every_alarm_reaches_the_topic_and_is_in_the_manual(default):
    [topic], alarms = default.of_type("SNS::Topic"), default.of_type("CloudWatch::Alarm")
    names = {re.sub(r"^Monitoring|[0-9A-F]{8}$", "", name) for name in alarms}
    manual = (ROOT / "docs/operations.md").read_text()
    assert names == set(re.findall(r"^\| `([A-Z]\w+)` \|", manual, re.MULTILINE))
    assert all(each["Properties"]["AlarmActions"] == [{"Ref": topic}] for each in alarms.values())


def test_stages_share_no_name(default, synthesize):
    def names(stacks):
        templates = stacks.data, stacks.service
        exports = [out.get("Export") for each in templates for out in each["Outputs"].values()]
        physical = [
            value
            for each in templates
            for resource in each["Resources"].values()
            for key, value in resource.get("Properties", {}).items()
            if key == "Name" or key == resource["Type"].rpartition(":")[2] + "Name"
            if resource["Type"] not in ("AWS::IAM::Policy", "AWS::ApiGateway::Stage")
        ]
        return {str(name) for name in (*exports, *physical) if name}

    assert not names(default) & names(synthesize(stage="prod"))


def test_the_store_construct_stands_alone_in_another_app(new_app):
    from aws_cdk import Stack, aws_iam

    from infra.session_store import SessionStore

    stack = Stack(app := new_app(), "Theirs")
    role = aws_iam.Role(stack, "Role", assumed_by=aws_iam.ServicePrincipal("lambda.amazonaws.com"))
    SessionStore(stack, "Sessions").grant_read_write(role, namespace="acme")
    template = app.synth().get_stack_by_name("Theirs").template
    assert findings(template) == []
    assert '"dynamodb:LeadingKeys": ["acme/*"]' in json.dumps(template)
    assert '"Handler": "store_adapter.janitor.handler"' in json.dumps(template)


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"sesion_ttl_days": 1}, "Did you mean session_ttl_days?"),
        ({"architecture": "mips"}, "architecture"),
        ({"stage": "Not A Stage"}, "stage"),
        ({"max_attempts": "many"}, "max_attempts"),
        ({"auth": "jwt"}, "needs jwt_issuer"),
        ({"model_provider": "anthropic"}, "anthropic_secret"),
    ],
)
def test_a_bad_setting_is_named(context, cause):
    with pytest.raises(SettingsError, match=re.escape(cause)):
        Settings.from_context(context)


def test_the_manual_lists_every_setting():
    manual = (ROOT / "docs/deployment.md").read_text()
    assert [key for key in Settings.keys() if f"`{key}`" not in manual] == []  # noqa: SIM118
