"""Replies that never exceed Lambda's size limit, whatever a session holds."""

import json
import re
import zlib
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from aws_lambda_powertools.event_handler import Response

from lambdas.runtime.json_text import to_json
from lambdas.service.problems import ProblemError
from lambdas.service.schemas import Page
from store_adapter import Records

T = TypeVar("T")
Reply = Response[Any]

PAGE_BYTES = 2**20
# Lambda allows 6 MiB, counted after the body has been escaped into the reply's own JSON.
REPLY_BYTES = 5_500_000
LINK_SECONDS = 300
_JSON = "application/json"


def reply(value: object, status: int = 200) -> Reply:
    return Response(status, _JSON, to_json(value))


def no_content() -> Reply:
    return Response(204, body="")


def fitted(records: Records, response: Reply) -> Reply:
    """`response`, or if it is too large a redirect to a temporary copy stored with the session."""
    text = str(response.body)
    if len(text) <= REPLY_BYTES and len(json.dumps(text)) <= REPLY_BYTES:
        return response
    media_type = str(response.headers["Content-Type"])
    return redirect(records, records.attach(text.encode()), ResponseContentType=media_type)


def written(records: Records, text: bytes) -> Reply:
    """Like `fitted`, for JSON that may be too large to copy."""
    if len(text) > REPLY_BYTES:
        return redirect(records, records.attach(text), ResponseContentType=_JSON)
    return fitted(records, Response(200, _JSON, text.decode()))


def redirect(records: Records, attachment: str, **overrides: str) -> Reply:
    url = records.attachment_url(attachment, LINK_SECONDS, **overrides)
    return Response(303, body="", headers={"Location": url})


def page(
    found: Iterable[tuple[object, T]],
    limit: int,
    rest: str | None = None,
    max_bytes: int = PAGE_BYTES,
) -> Page[Any]:
    """Take items, each with the cursor that follows it, up to `limit` or about `max_bytes`.

    `rest` is the cursor that follows all that was `found`.
    """
    items: list[T] = []
    size, cursor = 0, None
    for position, item in found:
        size += len(to_json(item))
        if items and (len(items) == limit or size > max_bytes):
            return Page(items=items, cursor=cursor)
        items.append(item)
        cursor = str(position)
    return Page(items=items, cursor=rest)


def page_of_list(
    items: list[T], cursor: str | None, limit: int, id_of: Callable[[T], object]
) -> Page[Any]:
    """A cursor says where its item was and which it was, since a rewind can put another there."""

    def mark(item: T) -> str:
        return f"{zlib.crc32(to_json(id_of(item) or item).encode()):08x}"

    place, _, last = (checked_cursor(r"[0-9]{1,9}-[0-9a-f]{8}", cursor) or "0").partition("-")
    start = int(place)
    if last and [*map(mark, items[start - 1 : start])] != [last]:
        moved = [after for after, it in enumerate(items, 1) if mark(it) == last]
        if len(moved) != 1:
            detail = "The item that the cursor follows has left the list. Read it from its start."
            raise ProblemError(409, "list_changed", detail)
        [start] = moved
    found = enumerate(items[start : start + limit + 1], start + 1)
    return page(((f"{after}-{mark(it)}", it) for after, it in found), limit)


def checked_cursor(pattern: str, cursor: str | None) -> str | None:
    if cursor is not None and not re.fullmatch(pattern, cursor):
        raise ProblemError(
            422, "invalid_request", "The cursor is not one that this route returned."
        )
    return cursor
