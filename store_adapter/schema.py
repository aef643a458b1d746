"""The table's shape, defined once for `create_resources` and for infrastructure code."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ._aws.backend import default_client, explained

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient
    from mypy_boto3_s3 import S3Client

PARTITION_KEY = "pk"
SORT_KEY = "sk"
TTL_ATTRIBUTE = "expires_at"
RECENT_INDEX = "recent"
RECENT_SORT_KEY = "listed_at"


def create_resources(
    table_name: str,
    bucket_name: str,
    dynamodb_client: DynamoDBClient | None = None,
    s3_client: S3Client | None = None,
) -> None:
    """Create the table and the bucket, and wait for them. Safe to call again."""
    with explained(f"Creating the table {table_name!r}"):
        _create_table(dynamodb_client or default_client("dynamodb"), table_name)
    with explained(f"Creating the bucket {bucket_name!r}"):
        _create_bucket(s3_client or default_client("s3"), bucket_name)


def _create_table(dynamodb: DynamoDBClient, name: str) -> None:
    with suppress(dynamodb.exceptions.ResourceInUseException):
        dynamodb.create_table(
            TableName=name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[
                {"AttributeName": PARTITION_KEY, "AttributeType": "S"},
                {"AttributeName": SORT_KEY, "AttributeType": "S"},
                {"AttributeName": RECENT_SORT_KEY, "AttributeType": "N"},
            ],
            KeySchema=[
                {"AttributeName": PARTITION_KEY, "KeyType": "HASH"},
                {"AttributeName": SORT_KEY, "KeyType": "RANGE"},
            ],
            GlobalSecondaryIndexes=[
                {
                    "IndexName": RECENT_INDEX,
                    "KeySchema": [
                        {"AttributeName": PARTITION_KEY, "KeyType": "HASH"},
                        {"AttributeName": RECENT_SORT_KEY, "KeyType": "RANGE"},
                    ],
                    "Projection": {"ProjectionType": "KEYS_ONLY"},
                }
            ],
            StreamSpecification={"StreamEnabled": True, "StreamViewType": "KEYS_ONLY"},
        )
    dynamodb.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 2})
    ttl = dynamodb.describe_time_to_live(TableName=name)["TimeToLiveDescription"]
    if ttl["TimeToLiveStatus"] == "DISABLED":
        dynamodb.update_time_to_live(
            TableName=name,
            TimeToLiveSpecification={"Enabled": True, "AttributeName": TTL_ATTRIBUTE},
        )


def _create_bucket(s3: S3Client, name: str) -> None:
    """New buckets are private and encrypted by default."""
    region = s3.meta.region_name
    with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
        if region == "us-east-1":  # the one region that refuses to be named
            s3.create_bucket(Bucket=name)
        else:
            location = {"LocationConstraint": region}
            s3.create_bucket(Bucket=name, CreateBucketConfiguration=location)  # type: ignore[arg-type]
    s3.get_waiter("bucket_exists").wait(Bucket=name)
