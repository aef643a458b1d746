"""A tenant's session store, and the AWS clients behind it."""

from datetime import timedelta
from functools import lru_cache
from typing import Any

import boto3
from botocore.config import Config
from pydantic import BaseModel, ConfigDict, Field

from lambdas.runtime.settings import PROJECT, Limits, Storage
from store_adapter import CLIENT_CONFIG, Cache, DynamoDBSessionStore

# Presigned URLs would otherwise use the old signature and the global host in some regions.
_CONFIG = CLIENT_CONFIG.merge(
    Config(
        signature_version="s3v4",
        s3={"addressing_style": "virtual", "us_east_1_regional_endpoint": "regional"},
    )
)
# Outlives an invocation, so that a warm function reads only the history that it lacks.
_CACHE = Cache()


class Credentials(BaseModel):
    """Reach one tenant's data and nothing else."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    aws_access_key_id: str
    aws_secret_access_key: str = Field(repr=False)
    aws_session_token: str = Field(repr=False)


@lru_cache(maxsize=64)
def client(service: Any, credentials: Credentials | None = None) -> Any:
    keys = credentials.model_dump() if credentials else {}
    return boto3.client(service, config=_CONFIG if service == "s3" else CLIENT_CONFIG, **keys)


def store_for(
    tenant: str, credentials: Credentials | None = None, *, retry_seconds: float = 10
) -> DynamoDBSessionStore:
    storage = Storage.read()
    return DynamoDBSessionStore(
        storage.table_name,
        storage.bucket_name,
        namespace=tenant,
        project_key=PROJECT,
        ttl=Limits.read().ttl,
        dynamodb_client=client("dynamodb", credentials),
        s3_client=client("s3", credentials),
        retry_for=timedelta(seconds=retry_seconds),
        cache=_CACHE,
    )
