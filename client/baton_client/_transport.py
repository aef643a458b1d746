"""Sends requests, retries them when that is safe, and turns refusals into errors."""

import io
import json
import random
import re
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import quote, urlencode

import httpx
from pydantic import BaseModel, ValidationError

from baton_client._flows import Feed, Flow, Read, Send, Sleep
from baton_client.errors import ApiError, BatonError
from baton_client.models import Upload

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)
Progress = Callable[[int, int], None]
"""Called with the bytes moved so far, and the total."""

MAX_BODY_BYTES = 4 * 2**20
_TRANSIENT = {429, 502, 503, 504}
_ENCODED = "UTF-8''"
_PIECE = 2**20


def no_progress(_done: int, _total: int) -> None:
    """Report no progress."""


class Transport:
    """The connection and credentials that a client shares with its sessions."""

    def __init__(
        self,
        http: httpx.Client | httpx.AsyncClient,
        url: str,
        auth: httpx.Auth | None,
        headers: dict[str, str],
        retry_for: float,
    ) -> None:
        self.http = http
        self.url = url
        self.auth = auth
        self.headers = headers
        self.streaming: bool | None = None
        """Whether the latest attempt to open a stream worked."""
        self.poll_until = 0.0
        self._retry_for = retry_for
        self._reached = False

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        key: str | None = None,
        overwrite: bool = True,
        **query: Any,
    ) -> Flow[Any]:
        """JSON in, JSON out. Every try of a POST carries the same idempotency key."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        headers = {"Content-Type": kind}
        if not overwrite:
            headers["If-None-Match"] = "*"
        if method == "POST":
            headers["Idempotency-Key"] = quote(key) if key else str(uuid.uuid4())

        def attempt() -> Flow[Any]:
            response = yield from self.send(method, path, query, headers, content)
            try:
                return None if _is_empty(response) else json.loads(response.content)
            except ValueError:
                raise self.not_baton("a reply that is not JSON") from None

        return self._retrying(attempt, missing_is_success=method == "DELETE")

    def one(
        self, model: type[M], method: str, path: str, body: Any = None, **query: Any
    ) -> Flow[M]:
        return self.parsed(model, (yield from self.call(method, path, body, **query)))

    def page(self, path: str, **query: Any) -> Flow[dict[str, Any]]:
        page = yield from self.call("GET", path, **query)
        if not isinstance(page, dict) or not {"items", "cursor"} <= page.keys():
            raise self.not_baton("something other than a list")
        return page

    def each(self, model: type[T], path: str, **query: Any) -> Feed[T]:
        cursor = None
        while True:
            page = yield from self.page(path, cursor=cursor, **query)
            for item in page["items"]:
                yield cast(T, self.parsed(model, item) if issubclass(model, BaseModel) else item)
            if (cursor := page["cursor"]) is None:
                return

    def download(
        self, path: str, target: BinaryIO, progress: Progress, /, **query: Any
    ) -> Flow[None]:
        start = target.tell()

        def attempt() -> Flow[None]:
            target.seek(start)
            target.truncate()
            response = yield from self.send("GET", path, query, {}, stream=True)
            while (piece := (yield Read())) is not None:
                target.write(piece)
                progress(target.tell() - start, int(response.headers.get("Content-Length", 0)))

        return self._retrying(attempt)

    def read(self, path: str, /, **query: Any) -> Flow[bytes]:
        content = io.BytesIO()
        yield from self.download(path, content, no_progress, **query)
        return content.getvalue()

    def put_bytes(
        self, model: type[M], path: str, content: bytes, progress: Progress, **options: Any
    ) -> Flow[M]:
        """A body that is too large for the API goes by way of S3."""

        def put(body: bytes, upload_id: str | None = None) -> Flow[M]:
            return self.one(model, "PUT", path, body, upload_id=upload_id, **options)

        if len(content) > MAX_BODY_BYTES:
            return (yield from self.by_upload(content, lambda it: put(b"", it), progress))
        stored = yield from put(content)
        progress(len(content), len(content))
        return stored

    def upload(self, content: bytes, progress: Progress = no_progress) -> Flow[str]:
        """Send `content` straight to S3. Gives the upload's id."""

        def put() -> Flow[httpx.Response]:
            request = self.http.build_request("PUT", slot.url, content=content)
            request.stream = _UploadStream(content, progress)
            return self._checked((yield Send(request)))

        slot = yield from self.one(Upload, "POST", "/uploads", {"size": len(content)})
        yield from self._retrying(put)
        return slot.upload_id

    def fetch(self, url: str) -> Flow[bytes]:
        """Read a presigned URL, which must not be sent our credentials."""

        def attempt() -> Flow[bytes]:
            return self._checked((yield Send(self.http.build_request("GET", url)))).content

        return self._retrying(attempt)

    def by_upload(
        self, content: bytes, use: Callable[[str], Flow[T]], progress: Progress = no_progress
    ) -> Flow[T]:
        """Send `content` straight to S3, then call `use` with the upload's id."""

        def attempt() -> Flow[T]:
            return (yield from use((yield from self.upload(content, progress))))

        try:
            return (yield from attempt())
        except ApiError as error:
            if error.code != "upload_not_found":
                raise
        return (yield from attempt())  # a try whose reply was lost has used the first one up

    def send(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        headers: dict[str, str],
        content: bytes | None = None,
        *,
        stream: bool = False,
    ) -> Flow[httpx.Response]:
        """One try."""
        search = urlencode(given(**query), quote_via=quote, errors="surrogateescape")
        url = f"{self.url}/v1{path}" + (f"?{search}" if search else "")
        try:
            request = self.http.build_request(
                method, url, headers=self.headers | headers, content=content
            )
        except httpx.InvalidURL as error:
            raise BatonError(f"The request cannot be made: {error}.") from None
        response = yield Send(request, self.auth, stream)
        self._reached = True
        if response.status_code == 303:  # presigned: our own credentials must not go along
            redirected = self.http.build_request("GET", response.headers["Location"])
            response = yield Send(redirected, None, stream)
        return self._checked(response)

    def parsed(self, model: type[M], value: Any) -> M:
        try:
            return model.model_validate(value)
        except ValidationError as error:
            raise self.not_baton(f"something that is no {model.__name__}") from error

    def not_baton(self, what: str) -> BatonError:
        return BatonError(f"{self.url} answered with {what}. Is that the URL of a Baton API?")

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        status = response.status_code
        with suppress(ValueError, KeyError, TypeError):
            problem = json.loads(response.content)
            raise ApiError(status, problem["code"], problem["detail"])
        if status in _TRANSIENT or status == 500:
            raise ApiError(status, "unavailable", f"{self.url} answered {status}. Try again.")
        raise self.not_baton(f"status {status}")

    def _retrying(
        self, attempt: Callable[[], Flow[T]], *, missing_is_success: bool = False
    ) -> Flow[T]:
        started = time.monotonic()
        for tries in count():
            try:
                return (yield from attempt())
            except ApiError as error:
                if missing_is_success and tries and error.status == 404:
                    return cast(T, None)
                transient = error.status in _TRANSIENT or error.code in (
                    "session_busy",
                    "unavailable",
                )
                if not transient or error.code in ("too_many_turns", "tenant_busy"):
                    raise
                failure: BatonError = error
            except httpx.RequestError as error:
                failure = BatonError(
                    f"Cannot reach {self.url} ({error}). Check the URL, or start `baton serve`."
                )
                if isinstance(error, httpx.ConnectError) and not self._reached:
                    raise failure from error  # a wrong URL should fail at once
            if time.monotonic() - started > self._retry_for:
                break
            yield Sleep(random.uniform(0, min(2, 0.1 * 2 ** min(tries, 5))))
        raise failure


class _UploadStream(httpx.SyncByteStream, httpx.AsyncByteStream):
    def __init__(self, content: bytes, progress: Progress) -> None:
        self._content = content
        self._progress = progress

    def __iter__(self) -> Iterator[bytes]:
        size = len(self._content)
        for start in range(0, size, _PIECE):
            yield self._content[start : start + _PIECE]
            self._progress(min(start + _PIECE, size), size)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for piece in self:
            yield piece


def _is_empty(response: httpx.Response) -> bool:
    return response.status_code in (202, 204) and not response.content


def given(**fields: Any) -> dict[str, Any]:
    """Those that are set. A query has no null, and in a body null may mean "remove"."""
    return {name: value for name, value in fields.items() if value is not None}


def flag(value: bool) -> str | None:
    return "true" if value else None


def header_value(name: str) -> str:
    """A tenant's or a user's name. One that a header cannot hold is encoded as in RFC 8187."""
    if not name:
        raise BatonError("The name of a tenant or a user cannot be empty.")
    if re.fullmatch(r"[!-~]+( [!-~]+)*", name) and not name.startswith(_ENCODED):
        return name
    return _ENCODED + quote(name, safe="", errors="surrogatepass")


def segment(name: str) -> str:
    if name in ("", ".", ".."):
        raise BatonError(f"{name!r} is not an id.")
    return quote(name, safe="", errors="surrogateescape")


def file_path(path: str) -> str:
    """Checked here, because a URL's ".." would be resolved before the API could refuse it."""
    parts = path.split("/")
    if "\0" in path or {"", ".", ".."} & set(parts):
        raise BatonError(
            "A path must stay inside the workspace: relative, with no empty, '.' or '..' part."
        )
    if max(len(part.encode(errors="replace")) for part in parts) > 255:
        raise BatonError("Each part of a path may be 255 bytes at most.")
    return quote(path, errors="surrogateescape")
