"""Who may reach what a tenant keeps outside its sessions: budget, usage, secrets and schedules."""

from typing import cast

from aws_cdk import Stack
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_

from infra.data_stack import DataStack
from infra.functions.base import add_variables
from infra.review import acknowledge_wildcard
from lambdas.runtime.settings import PROJECT, TENANT_TAG, Encryption
from lambdas.tenants import budget, directory, erasure, schedules, secrets


def grant_tagged_tenant(role: iam.Role, data: DataStack) -> None:
    """A turn reads its budget and its secrets, and can change neither."""
    own = f"${{aws:PrincipalTag/{TENANT_TAG}}}"
    data.storage.grant_items(role, "GetItem", budget.PARTITION_PREFIX + own)
    _grant_parameters(role, data, "GetParameter", own, None)
    data.storage.grant_key(role, "Decrypt", "ssm")


def grant_secrets(api: lambda_.Function, data: DataStack) -> None:
    actions = "PutParameter DeleteParameter GetParametersByPath"
    _grant_parameters(cast(iam.Role, api.role), data, actions, "*", None)
    if key := data.storage.encryption_key:
        data.storage.grant_key(api, "Encrypt", "ssm")
        add_variables(api, Encryption(kms_key_arn=key.key_arn).environment())


def grant_erasure(janitor: lambda_.Function, data: DataStack) -> None:
    """On top of purging, which can already delete any item or object."""
    usage = "*/#usage"
    data.storage.grant_items(janitor, "BatchGetItem", "*")
    data.storage.grant_items(janitor, "PutItem", erasure.PARTITION, usage)
    data.storage.grant_items(
        janitor, "UpdateItem", f"{schedules.PARTITION_PREFIX}*", usage, directory.PARTITION
    )
    # To take an erased user's name out of the sessions that were shared with them.
    data.storage.grant_items(janitor, "PutItem UpdateItem", f"*/{PROJECT}", f"*/{PROJECT}/*")
    data.scheduling.grant_remove(janitor)
    _grant_parameters(
        cast(iam.Role, janitor.role), data, "DeleteParameter GetParametersByPath", "*"
    )


def _grant_parameters(role: iam.Role, data: DataStack, actions: str, *whose: str | None) -> None:
    """On each namespace's secrets, or with None the deployment's. A listing names the folder."""
    bucket = data.export_value(data.storage.bucket.bucket_name)
    ends = ("/*", "") if "ByPath" in actions else ("/*",)
    arns = [
        Stack.of(role).format_arn(
            service="ssm", resource=f"parameter{secrets.folder(bucket, namespace)}{end}"
        )
        for namespace in whose
        for end in ends
    ]
    names = [f"ssm:{action}" for action in actions.split()]
    role.add_to_principal_policy(iam.PolicyStatement(actions=names, resources=arns))
    for arn in arns:
        acknowledge_wildcard(role, arn, "Tenants name their secrets.")
