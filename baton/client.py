"""`Client`: the way in to a Baton API."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import boto3
import httpx
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

from baton.errors import BatonError
from baton.session import Session
from baton.signing import Bearer, SigV4
from baton.transport import Transport
from lambdas.api.schemas import MAX_BODY_BYTES, Imported, SessionView
from lambdas.runtime.settings import stack_name

LOCAL_PORT = 8765
LOCAL_URL = f"http://127.0.0.1:{LOCAL_PORT}"


class Client:
    """
    Args:
        url: The API's base URL, without `/v1`.
        token: For JWT auth: a bearer token, or a function that returns a current one.
        tenant: For IAM auth: whom to act for.
        aws: The credentials that sign requests. By default boto3's own are used, unless there
            is a token or the URL is a local one.
        retry_for: Seconds to go on retrying a request through throttling and outages.
    """

    def __init__(
        self,
        url: str = LOCAL_URL,
        *,
        token: str | Callable[[], str] | None = None,
        tenant: str | None = None,
        aws: boto3.Session | None = None,
        retry_for: float = 60,
    ) -> None:
        auth: httpx.Auth | None = None
        local = _host(url) in ("127.0.0.1", "localhost")
        if token is not None:
            auth = Bearer(token)
        elif aws or not local:
            auth = SigV4(aws)
        self._transport = Transport(url.rstrip("/").removesuffix("/v1"), auth, tenant, retry_for)

    @classmethod
    def for_stage(cls, stage: str, *, aws: boto3.Session | None = None, **options: Any) -> Self:
        """A client for a deployed stage, whose URL it reads from the stack's outputs."""
        name = stack_name(stage, "Service")
        try:
            aws = aws or boto3.Session()
            [stack] = aws.client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        except NoCredentialsError:
            message = "No AWS credentials were found. Run `aws configure`, or set AWS_PROFILE."
            raise BatonError(message) from None
        except (BotoCoreError, ClientError) as error:
            raise BatonError(f"Cannot read the stack {name}: {error}") from error
        outputs = {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}
        if "ApiUrl" not in outputs:
            raise BatonError(f"The stack {name} has no URL yet: it is {stack['StackStatus']}.")
        return cls(outputs["ApiUrl"], aws=aws, **options)

    @property
    def url(self) -> str:
        return self._transport.url

    def create_session(self, *, idempotency_key: str | None = None) -> Session:
        created = self._transport.call("POST", "/sessions", {}, key=idempotency_key)
        return self.session(created["session_id"])

    def session(self, session_id: str) -> Session:
        """A handle on a session that exists. This makes no request."""
        return Session(self._transport, session_id)

    def sessions(self) -> Iterator[SessionView]:
        """Every session, the most recently active first."""
        return (SessionView(**each) for each in self._transport.pages("/sessions"))

    def import_session(
        self,
        session_id: str,
        entries: list[dict[str, Any]],
        subagents: dict[str, list[dict[str, Any]]] | None = None,
    ) -> Imported:
        """Store a Claude Code transcript under its own id. A repeat adds only what is new."""

        def post(body: object) -> Imported:
            return Imported(**self._transport.call("POST", "/sessions/import", body))

        source = {"session_id": session_id, "entries": entries, "subagents": subagents or {}}
        content = json.dumps(source).encode()
        if len(content) <= MAX_BODY_BYTES:
            return post(source)
        return self._transport.by_upload(
            content, lambda it: post({"upload_id": it}), lambda *_: None
        )

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


def _host(url: str) -> str:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed.host
    raise BatonError(f"{url!r} is not an http or https URL.")
