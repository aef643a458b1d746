"""Requests, retried when that is safe, and their errors."""

import json
import random
import re
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import count
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote, urlencode

import httpx

from baton.errors import ApiError, BatonError
from lambdas.api.schemas import Upload

T = TypeVar("T")
Progress = Callable[[int, int], None]
"""Called with the bytes moved so far, and the total."""

_PASSING = {429, 502, 503, 504}
_PIECE = 2**20


class Transport:
    def __init__(
        self, url: str, auth: httpx.Auth | None, tenant: str | None, retry_for: float
    ) -> None:
        self.url = url
        self._auth = auth
        if tenant is not None and not re.fullmatch(r"[!-~]+( [!-~]+)*", tenant):
            raise BatonError("A tenant travels in a header, so it must be printable ASCII.")
        self._headers = {} if tenant is None else {"X-Tenant-Id": tenant}
        self._retry_for = retry_for
        self._reached = False
        self._http = httpx.Client(timeout=httpx.Timeout(35, connect=5))

    def close(self) -> None:
        self._http.close()

    def call(
        self, method: str, path: str, body: Any = None, *, key: str | None = None, **query: Any
    ) -> Any:
        """JSON in, JSON out. Every try of a POST carries the same idempotency key."""
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        headers = {"Content-Type": kind}
        if method == "POST":
            headers["Idempotency-Key"] = quote(key) if key else str(uuid.uuid4())

        def attempt() -> Any:
            with closing(self._send(method, path, query, headers, content)) as response:
                text = response.read()
            try:
                return None if response.status_code == 204 else json.loads(text)
            except ValueError:
                raise self._not_baton("a reply that is not JSON") from None

        return self._retrying(attempt, gone_is_done=method == "DELETE")

    def pages(self, path: str, **query: Any) -> Iterator[Any]:
        cursor = None
        while True:
            page = self.call("GET", path, cursor=cursor, **query)
            if not isinstance(page, dict) or not {"items", "cursor"} <= page.keys():
                raise self._not_baton("something other than a list")
            yield from page["items"]
            if (cursor := page["cursor"]) is None:
                return

    def download(self, path: str, target: BinaryIO, progress: Progress) -> None:
        start = target.tell()

        def attempt() -> None:
            target.seek(start)
            target.truncate()
            with closing(self._send("GET", path, {}, {}, None)) as response:
                for piece in response.iter_bytes(_PIECE):
                    target.write(piece)
                    progress(target.tell() - start, int(response.headers.get("Content-Length", 0)))

        self._retrying(attempt)

    def by_upload(self, content: bytes, use: Callable[[str], T], progress: Progress) -> T:
        """Send `content` straight to S3, then call `use` with the upload's id."""

        def pieces() -> Iterator[bytes]:
            for start in range(0, len(content), _PIECE):
                yield content[start : start + _PIECE]
                progress(min(start + _PIECE, len(content)), len(content))

        def upload() -> str:
            slot = Upload(**self.call("POST", "/uploads", {"size": len(content)}))
            length = {"Content-Length": str(len(content))}
            self._retrying(
                lambda: self._checked(self._http.put(slot.url, content=pieces(), headers=length))
            )
            return slot.upload_id

        try:
            return use(upload())
        except ApiError as error:
            if error.code != "upload_not_found":
                raise
        return use(upload())  # a try whose reply was lost has used the first one up

    def _send(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        headers: dict[str, str],
        content: bytes | None,
    ) -> httpx.Response:
        given = {name: value for name, value in query.items() if value is not None}
        url = f"{self.url}/v1{path}" + (f"?{urlencode(given, quote_via=quote)}" if given else "")
        request = self._http.build_request(
            method, url, headers=self._headers | headers, content=content
        )
        response = self._http.send(request, auth=self._auth, stream=True)
        self._reached = True
        if response.status_code == 303:  # presigned: our own credentials must not go along
            response.close()
            redirected = self._http.build_request("GET", response.headers["Location"])
            response = self._http.send(redirected, stream=True)
        return self._checked(response)

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        status, body = response.status_code, response.read()
        with suppress(ValueError, KeyError, TypeError):
            problem = json.loads(body)
            raise ApiError(status, problem["code"], problem["detail"])
        if status in _PASSING or status == 500:
            raise ApiError(status, "unavailable", f"{self.url} answered {status}. Try again.")
        raise self._not_baton(f"status {status}")

    def _retrying(self, attempt: Callable[[], T], *, gone_is_done: bool = False) -> T | None:
        started = time.monotonic()
        for tries in count():
            try:
                return attempt()
            except ApiError as error:
                if gone_is_done and tries and error.status == 404:
                    return None
                passing = error.status in _PASSING or error.code in ("session_busy", "unavailable")
                if not passing or error.code == "too_many_turns":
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
            time.sleep(random.uniform(0, min(2, 0.1 * 2 ** min(tries, 5))))
        raise failure

    def _not_baton(self, what: str) -> BatonError:
        return BatonError(f"{self.url} answered with {what}. Is that the URL of a Baton API?")
