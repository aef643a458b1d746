"""Where everything lives. Pure functions; Baton's docs/storage.md describes the layout."""

import hashlib
import re
import secrets
from dataclasses import dataclass, replace
from typing import Self

from .errors import CorruptSessionError, InvalidInputError

PART = r"[A-Za-z0-9_.-]{1,64}"
RANDOM_ID = r"[0-9a-f]{16}"
OBJECT_ID = rf"[0-9]{{1,12}}-{RANDOM_ID}"

MAIN_LOG = "main"
SUBPATH_PREFIX = "s/"
RECORD_PREFIX = "r/"
GROUP_PREFIX = "g/"
DELETED = ".deleted"
"""Stands where a group's name would. No name is encoded as this."""

Key = dict[str, str]


class Encoded(str):
    """A key part that was read from the table, and that `encode` leaves as it is."""


def encode(text: str) -> str:
    """Turn any text into a key part of at most 64 characters that IAM and S3 accept.

    Plain names stay as they are. Anything else becomes a readable hint, a dot and a digest; a
    plain name has no dot, so the two forms never collide.
    """
    if not isinstance(text, str):
        raise InvalidInputError(f"A key part must be a string, not {type(text).__name__}.")
    if re.fullmatch(PART if isinstance(text, Encoded) else r"[A-Za-z0-9_-]{1,64}", text):
        return str(text)
    hint = re.sub(r"[^A-Za-z0-9_-]", "-", text[-23:])
    return f"{hint}.{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()[:40]}"


def random_id() -> str:
    return secrets.token_hex(8)


def new_object_id(now: float) -> str:
    """The id holds its own age, so that `sweep` can spare uploads that are still in flight."""
    return f"{int(now)}-{random_id()}"


def object_created_at(object_id: str) -> int:
    return int(object_id.partition("-")[0])


def is_uuid(text: str) -> bool:
    return bool(re.fullmatch(r"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text))


def checked(pattern: str, value: str, what: str) -> str:
    """Anyone with a tenant's credentials can write records: never build a key from one on trust."""
    if not re.fullmatch(pattern, value):
        raise CorruptSessionError(f"A stored {what} is malformed: {value[:80]!r}")
    return value


def project_partition(namespace: str, project: str) -> str:
    return f"{namespace}/{project}"


def group_partition(namespace: str, project: str, group: str) -> str:
    return f"{project_partition(namespace, project)}/#{group}"


def marker_partition(namespace: str) -> str:
    return f"{namespace}/"


def log_prefix(log: str) -> str:
    return f"c/{log}/"


def chunk_sort_key(log: str, sequence: int) -> str:
    return f"{log_prefix(log)}{sequence:09d}"


@dataclass(frozen=True)
class Address:
    """Names a session by its encoded parts.

    A head that is out of sight has a `place`: DELETED, or the id of the generation that it is
    being rewritten into.
    """

    namespace: str
    project: str
    session: str
    place: str = ""

    def at(self, place: str) -> "Address":
        return replace(self, place=place)

    @property
    def head_key(self) -> Key:
        if self.place == DELETED:
            partition = group_partition(self.namespace, self.project, DELETED)
            return {"pk": partition, "sk": self.session}
        if self.place:
            return Generation(self, self.place).key("head")
        return {"pk": project_partition(self.namespace, self.project), "sk": self.session}

    @property
    def marker_prefix(self) -> str:
        return f"{self.project}/{self.session}/"


@dataclass(frozen=True)
class Generation:
    """One life of a session. It owns one partition and one S3 prefix."""

    address: Address
    id: str

    @classmethod
    def parse(cls, path: str) -> tuple[Self, str] | None:
        """Split `namespace/project/session/generation/rest`; None for a path that is not ours."""
        match = re.fullmatch(rf"({PART})/({PART})/({PART})/({RANDOM_ID})/(.*)", path)
        return (cls(Address(match[1], match[2], match[3]), match[4]), match[5]) if match else None

    @property
    def prefix(self) -> str:
        """The partition key of its records and the prefix of its objects."""
        return f"{self.address.namespace}/{self.address.marker_prefix}{self.id}/"

    def key(self, sort_key: str) -> Key:
        return {"pk": self.prefix, "sk": sort_key}

    def object_key(self, object_id: str) -> str:
        return self.prefix + checked(OBJECT_ID, object_id, "object pointer")

    def member_key(self, group: str) -> Key:
        """Its place in a group's listing. `group` is encoded."""
        address = self.address
        return {
            "pk": group_partition(address.namespace, address.project, group),
            "sk": f"{address.session}/{self.id}",
        }

    def marker_key(self, deleted_log: str = "") -> Key:
        """A marker outlives what it names until that is purged, so remains can always be found."""
        return {
            "pk": marker_partition(self.address.namespace),
            "sk": f"{self.address.marker_prefix}{self.id}/{deleted_log}",
        }
