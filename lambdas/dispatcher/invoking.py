"""One synchronous call to the worker, and what its reply says."""

import json
from dataclasses import dataclass
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from lambdas.runtime.settings import Dispatch, Limits
from lambdas.turns.wakeups import Job
from store_adapter.keys import encode

_NOT_NOW = {"TooManyRequestsException", "ResourceConflictException", "ResourceNotReadyException"}


@dataclass(frozen=True)
class Reply:
    """With no `fault` and not `busy`, the worker recorded its own outcome."""

    busy: bool = False
    fault: str | None = None
    worker_is_dead: bool = False


def invoke(job: Job) -> Reply:
    try:
        response = _lambda().invoke(
            FunctionName=Dispatch.read().worker_function,
            TenantId=encode(job.tenant),
            Payload=job.model_dump_json(),
        )
        payload = json.load(response["Payload"])
    except (BotoCoreError, ClientError) as error:
        if isinstance(error, ClientError) and error.response["Error"]["Code"] in _NOT_NOW:
            return Reply(busy=True)
        return Reply(fault=f"The worker could not be invoked: {error}")
    if "FunctionError" in response:
        cause = f"{payload.get('errorType', 'Error')}: {payload.get('errorMessage', '')}"
        return Reply(fault=f"The worker stopped with {cause[:1000]}", worker_is_dead=True)
    if payload["outcome"] == "fenced":
        return Reply(fault="The worker lost its lease.")
    return Reply(busy=payload["outcome"] == "busy")


@cache
def _lambda() -> Any:
    # By default boto3 hangs up after 60 s and invokes again; an idle connection drops after 350 s.
    config = Config(
        read_timeout=Limits.read().worker_timeout_seconds + 20,
        connect_timeout=5,
        retries={"total_max_attempts": 1},
        tcp_keepalive=True,
    )
    return boto3.client("lambda", config=config)
