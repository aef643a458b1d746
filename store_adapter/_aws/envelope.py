"""One envelope for every payload of unbounded size: compressed JSON, inline or in S3.

Inline it is a binary attribute, `codec:checksum:` and the body. In S3 it is a string attribute,
`codec:checksum:` and the id of the object that holds the body.
"""

import json
import zlib
from typing import Any

from ..errors import CorruptSessionError, InvalidInputError, UnsupportedFormatError
from ..keys import Generation, new_object_id
from ..streaming import Written
from .backend import Backend
from .items import Item, label

CODEC = "zlib-json"
MAX_BYTES = 256 * 2**20
# Python parses about 1,000 levels less the depth of its own stack. Staying well inside that means
# that whatever was accepted can be read back.
MAX_DEPTH = 500

Sealed = bytes | str


def to_json(value: object) -> bytes:
    """ASCII JSON in the value's own key order. Escapes keep lone surrogates intact."""
    if isinstance(value, Written):
        return value.joined(MAX_BYTES)
    too_deep = InvalidInputError(f"JSON may nest {MAX_DEPTH} levels deep at most.")
    try:
        text = json.dumps(value, separators=(",", ":")).encode()
    except RecursionError:
        raise too_deep from None
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"Only JSON can be stored: {error}") from error
    if text.count(b"[") + text.count(b"{") > MAX_DEPTH and nests_deeper(value, MAX_DEPTH):
        raise too_deep
    require_size(len(text))
    return text


def nests_deeper(value: object, depth: int) -> bool:
    level: list[Any] = [value]
    for _ in range(depth + 1):
        containers = [each for each in level if isinstance(each, dict | list | tuple)]
        if not containers:
            return False
        level = [
            x for each in containers for x in (each.values() if isinstance(each, dict) else each)
        ]
    return True


def require_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InvalidInputError(
            f"One write may hold {MAX_BYTES // 2**20} MiB of JSON at most. Split it into several."
        )


def seal(backend: Backend, generation: Generation, text: bytes, inline_limit: int) -> Sealed:
    """Wrap JSON text. A large body is uploaded now, before any record can point to it."""
    body = zlib.compress(text, 6 if len(text) < 2**20 else 1)
    header = f"{CODEC}:{zlib.crc32(body):08x}:"
    if len(body) <= inline_limit:
        return header.encode() + body
    object_id = new_object_id(backend.clock())
    backend.put_object(generation.object_key(object_id), body)
    return header + object_id


def unseal(backend: Backend, generation: Generation, item: Item, name: str) -> Any:
    """The value in `item`'s attribute `name`."""
    return parse(unseal_text(backend, generation, item, name), item, name)


def unseal_text(
    backend: Backend, generation: Generation, item: Item, name: str, limit: int = MAX_BYTES
) -> bytes:
    """The first `limit` bytes."""
    sealed = item.get(name)
    parts = sealed.encode() if isinstance(sealed, str) else sealed
    if not isinstance(parts, bytes) or parts.count(b":") < 2:
        raise _damaged(item, name)
    codec, checksum, body = parts.split(b":", 2)
    if codec != CODEC.encode():
        if not codec.isascii():
            raise _damaged(item, name)
        raise UnsupportedFormatError(f"Record {label(item)} uses the codec {codec[:40].decode()!r}")
    if isinstance(sealed, str):
        body = backend.get_object(generation.object_key(body.decode()), 2 * MAX_BYTES)
    if checksum != b"%08x" % zlib.crc32(body):
        raise _damaged(item, name)
    try:
        return zlib.decompressobj().decompress(body, limit)
    except zlib.error as error:
        raise _damaged(item, name) from error


def parse(text: bytes, item: Item, name: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise _damaged(item, name) from error


def _damaged(item: Item, name: str) -> CorruptSessionError:
    return CorruptSessionError(f"The {name!r} payload of record {label(item)} is damaged")


def pointed_objects(value: object) -> list[str]:
    """The ids of the objects that an attribute points to."""
    return value.rpartition(":")[2].split() if isinstance(value, str) else []
