"""Credentials that reach one tenant's records and objects."""

import time
from functools import lru_cache

from lambdas.runtime.settings import TENANT_TAG, Dispatch
from lambdas.runtime.stores import Credentials, client
from store_adapter import encode, explained

# A chained role lasts an hour at most. Reusing it for 20 minutes leaves 40 for an invocation.
_LIFETIME = 3600
_REUSE = 1200


def credentials_for(tenant: str) -> Credentials:
    with explained("sts:AssumeRole of the tenant role"):
        return _assume(encode(tenant), int(time.time() // _REUSE))


@lru_cache(maxsize=256)
def _assume(namespace: str, _period: int) -> Credentials:
    """The role's policy allows only the keys that start with its session's tag."""
    keys = client("sts").assume_role(
        RoleArn=Dispatch.read().tenant_role_arn,
        RoleSessionName=f"t-{namespace}"[:64],
        DurationSeconds=_LIFETIME,
        Tags=[{"Key": TENANT_TAG, "Value": namespace}],
    )["Credentials"]
    return Credentials(
        aws_access_key_id=keys["AccessKeyId"],
        aws_secret_access_key=keys["SecretAccessKey"],
        aws_session_token=keys["SessionToken"],
    )
