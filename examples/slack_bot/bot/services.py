"""What the function talks to: Slack, Baton, and a table of what it has posted."""

import json
import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Any

import boto3
from aws_lambda_powertools.utilities import idempotency
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry import ConnectionErrorRetryHandler, RateLimitErrorRetryHandler

from baton_client import ApiError, Client

Json = dict[str, Any]

# Below WARNING, Bolt and slack_sdk log whole messages, and httpx logs files' names.
logger = logging.getLogger("slack_bot")
logger.setLevel(logging.WARNING)
logging.getLogger("httpx").setLevel(logging.WARNING)

IDEMPOTENCY = idempotency.IdempotencyConfig(expires_after_seconds=7 * 24 * 3600)


@cache
def secret() -> dict[str, str]:
    """The Slack app's `bot_token` and `signing_secret`."""
    stored = boto3.client("secretsmanager").get_secret_value(SecretId=os.environ["SLACK_SECRET"])
    return dict(json.loads(stored["SecretString"]))


@cache
def slack() -> WebClient:
    return WebClient(
        secret()["bot_token"],
        base_url=os.environ.get("SLACK_API_URL", WebClient.BASE_URL),
        retry_handlers=[ConnectionErrorRetryHandler(), RateLimitErrorRetryHandler(2)],
        logger=logger,
    )


def baton(user: str | None = None) -> Client:
    """With a Slack user's id it has only their rights, and the audit trail names them."""
    tenant = os.environ["BATON_TENANT"]
    return Client(os.environ["BATON_URL"], tenant=tenant, user=user, retry_for=20)


def once(key: str, action: Callable[[], object]) -> None:
    """Does nothing if an action with this key has succeeded, and raises if one is under way."""

    def run(key: str) -> None:
        action()  # its result would be stored, and Slack's has the message

    idempotency.idempotent_function(
        run, data_keyword_argument="key", persistence_store=_table(), config=IDEMPOTENCY
    )(key=key)


@cache
def _table() -> idempotency.DynamoDBPersistenceLayer:
    return idempotency.DynamoDBPersistenceLayer(os.environ["POSTED_TABLE"])


def cause(error: Exception) -> str:
    """For the log. An exception's own text may quote a message or name a file."""
    if isinstance(error, SlackApiError):
        return f"Slack answered {error.response.get('error')}"
    return f"Baton answered {error.code}" if isinstance(error, ApiError) else type(error).__name__
