"""How a request proves who sent it."""

import re
from collections.abc import Callable, Generator

import boto3
import httpx
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.exceptions import BotoCoreError, ClientError

from baton.errors import BatonError


class Bearer(httpx.Auth):
    def __init__(self, token: str | Callable[[], str]) -> None:
        self._token = token

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        token = (self._token() if callable(self._token) else self._token).strip()
        if not re.fullmatch(r"[!-~]+", token):
            raise BatonError("The token is empty, or holds spaces or characters outside ASCII.")
        request.headers["Authorization"] = f"Bearer {token}"
        yield request


class SigV4(httpx.Auth):
    requires_request_body = True

    def __init__(self, aws: boto3.Session | None) -> None:
        self._aws = aws

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        try:
            aws = self._aws = self._aws or boto3.Session()
            found = aws.get_credentials()
            credentials = found.get_frozen_credentials() if found else None
        except (BotoCoreError, ClientError) as error:
            raise BatonError(f"The AWS credentials could not be loaded: {error}") from error
        if credentials is None:
            raise BatonError(
                "No AWS credentials were found. Run `aws configure`, set AWS_PROFILE, or give a"
                " token if the stack uses JWT auth."
            )
        named = re.search(r"\.execute-api\.([a-z0-9-]+)\.", request.url.host)
        if not (region := named[1] if named else aws.region_name):
            raise BatonError("The URL does not name an AWS region. Set AWS_DEFAULT_REGION.")
        tenant = {name: value for name, value in request.headers.items() if name == "x-tenant-id"}
        signed = AWSRequest(request.method, str(request.url), tenant, request.content)
        SigV4Auth(credentials, "execute-api", region).add_auth(signed)
        request.headers.update(dict(signed.headers.items()))
        yield request
