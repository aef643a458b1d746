"""`Client` and `AsyncClient`: the entry points to a Baton API."""

import json
import os
import ssl
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import httpx

from baton_client._flows import Async, Blocking, Feed, Flow, iteration, operation
from baton_client._tenant import TenantMethods
from baton_client._tools import Tool, Toolbox
from baton_client._transport import MAX_BODY_BYTES, Transport, flag, given, header_value
from baton_client.errors import BatonError
from baton_client.models import Agent, Created, Identity, Imported, SessionView, WaitingTurn
from baton_client.session import AsyncSession, Session
from baton_client.signing import Bearer, SigV4, Token
from baton_client.stages import Stage

if TYPE_CHECKING:
    import boto3

S = TypeVar("S")

LOCAL_PORT = 8765
LOCAL_URL = f"http://127.0.0.1:{LOCAL_PORT}"
_TIMEOUT = httpx.Timeout(35, connect=5)
# Each turn that is followed holds a connection, so a cap would stall the next request.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


@lru_cache(maxsize=1)
def _ssl_context(*_variables_that_httpx_reads: str | None) -> ssl.SSLContext:
    """Loading the certificates takes 30 ms, and a backend may make a client for each request."""
    return httpx.create_ssl_context()


class BaseClient(TenantMethods, Generic[S]):
    _http_type: Callable[..., Any]
    _session_type: Callable[..., S]

    def __init__(
        self,
        url: str = LOCAL_URL,
        *,
        token: Token | None = None,
        tenant: str | None = None,
        user: str | None = None,
        aws: "boto3.Session | None" = None,
        retry_for: float = 60,
    ) -> None:
        """
        Args:
            url: The API's base URL, without `/v1`.
            token: For JWT auth: a bearer token, or a function that returns a current one.
            tenant: For IAM auth, or a staff token: the tenant to act for.
            user: For the same callers: act as this user, with only that user's rights.
            aws: The credentials that sign requests. By default boto3's own are used, unless there
                is a token or the URL is a local one.
            retry_for: Seconds to go on retrying a request through throttling and outages.
        """
        auth: httpx.Auth | None = None
        local = _host(url) in ("127.0.0.1", "localhost")
        if token is not None:
            auth = Bearer(token)
        elif aws or not local:
            auth = SigV4(aws)
        self.stage: Stage | None = None
        """The deployed stage, for a client that `for_stage` made."""
        context = _ssl_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
        self._http = self._http_type(timeout=_TIMEOUT, limits=_LIMITS, verify=context)
        names = given(**{"X-Tenant-Id": tenant, "X-User-Id": user})
        headers = {header: header_value(name) for header, name in names.items()}
        self._api = Transport(
            self._http, url.rstrip("/").removesuffix("/v1"), auth, headers, retry_for
        )

    @classmethod
    def for_stage(cls, stage: str, *, aws: "boto3.Session | None" = None, **options: Any) -> Self:
        """A client for a deployed stage. It blocks, to read the URL from the stack.

        `stage` is the setting of that name, or the whole name of a service stack.
        """
        found = Stage.read(stage, aws)
        client = cls(found.outputs["ApiUrl"], aws=found.aws, **options)
        client.stage = found
        return client

    @property
    def url(self) -> str:
        return self._api.url

    @property
    def auth(self) -> httpx.Auth | None:
        """With `headers`, what a request of your own to the API needs."""
        return self._api.auth

    @property
    def headers(self) -> dict[str, str]:
        return dict(self._api.headers)

    @property
    def streaming(self) -> bool | None:
        """Whether `stream` holds a connection or has fallen back to long polls. None before it."""
        return self._api.streaming

    @operation
    def create_session(
        self,
        *,
        agent: str | None = None,
        user: str | None = None,
        metadata: dict[str, Any] | None = None,
        tools: Iterable[Tool] = (),
        version: str | None = None,
        key: str | None = None,
        members: Sequence[str] | None = None,
        idempotency_key: str | None = None,
    ) -> Flow[S]:
        """
        Args:
            agent: One of `agents()`; by default the first.
            user: Whom the agent serves. With JWT auth it is the token's subject.
            metadata: Anything that is JSON, for the agent's `context.metadata`.
            tools: Functions that the model may call, and that run here, in this process.
            version: For an operator: run this version of the agent, instead of a drawn one.
            key: Your own name for it. If there is a session with that key, you get it as it is.
            members: For an operator: the users who share it, in place of `user`. "*" is everyone.
        """
        toolbox = Toolbox(tools)
        body = given(agent=agent, user=user, metadata=metadata, tools=toolbox.described or None)
        body |= given(version=version, key=key, members=members)
        created = yield from self._api.one(Created, "POST", "/sessions", body, key=idempotency_key)
        return self._session_type(self._api, created.session_id, toolbox)

    def session(self, session_id: str, *, tools: Iterable[Tool] = ()) -> S:
        """A handle on a session that exists, to run these of its tools. This makes no request."""
        return self._session_type(self._api, session_id, Toolbox(tools))

    @iteration
    def sessions(
        self,
        *,
        agent: str | None = None,
        user: str | None = None,
        tag: str | None = None,
        shared: bool = False,
        deleted: bool = False,
    ) -> Feed[SessionView]:
        """The sessions that match, the most recently active first.

        With `shared`, those that other users have shared with the caller. With `deleted`, those
        that can still be restored.
        """
        which = {"shared": flag(shared), "deleted": flag(deleted)}
        return self._api.each(SessionView, "/sessions", agent=agent, user=user, tag=tag, **which)

    @operation
    def me(self) -> Flow[Identity]:
        """Who this client is to the API."""
        return self._api.one(Identity, "GET", "/me")

    @iteration
    def agents(self) -> Feed[Agent]:
        """The first is the default."""
        return self._api.each(Agent, "/agents")

    @iteration
    def waiting(self) -> Feed[WaitingTurn]:
        """Every turn that waits for an approval, an answer, a client tool or a job."""
        return self._api.each(WaitingTurn, "/waiting")

    @operation
    def import_session(
        self,
        session_id: str,
        entries: list[dict[str, Any]],
        subagents: dict[str, list[dict[str, Any]]] | None = None,
        *,
        agent: str | None = None,
        user: str | None = None,
        metadata: dict[str, Any] | None = None,
    ) -> Flow[Imported]:
        """Store a Claude Code transcript. A repeat adds only what is new.

        Use the reply's `session_id`: a private session does not keep the id that it is given.
        """

        def post(body: object) -> Flow[Imported]:
            return self._api.one(Imported, "POST", "/sessions/import", body)

        source = {"session_id": session_id, "entries": entries, "subagents": subagents or {}}
        source |= given(agent=agent, user=user, metadata=metadata)
        content = json.dumps(source).encode()
        if len(content) <= MAX_BODY_BYTES:
            return post(source)
        return self._api.by_upload(content, lambda it: post({"upload_id": it}))


class Client(BaseClient[Session], Blocking):
    """A client that blocks. Threads may share one."""

    _http_type = httpx.Client
    _session_type = Session

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()


class AsyncClient(BaseClient[AsyncSession], Async):
    """A `Client` for asyncio and trio: its methods are awaited, and its lists take `async for`."""

    _http_type = httpx.AsyncClient
    _session_type = AsyncSession

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        await self.close()


def _host(url: str) -> str:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host:
            return parsed.host
    raise BatonError(f"{url!r} is not an http or https URL.")
