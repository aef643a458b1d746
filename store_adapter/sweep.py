"""Removing what no head leads to: dead generations, deleted logs and stray objects."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, groupby

from . import heads, items
from .backend import Backend
from .envelope import pointed_object
from .errors import CorruptSessionError, UnsupportedFormatError
from .heads import Head
from .keys import (
    OBJECT_ID,
    PART,
    RANDOM_ID,
    Address,
    Generation,
    log_prefix,
    marker_partition,
    object_created_at,
)
from .schema import RECENT_INDEX

# An object is uploaded before the record that points to it. No writer takes this long in between.
GRACE_SECONDS = 3600

_POINTERS = ("entries", "digests", "summary", "name", "value", "attachment")


@dataclass
class SweepReport:
    """`skipped` names the sessions that were left alone because they cannot be read."""

    expired_sessions: int = 0
    purged_generations: int = 0
    stray_objects: int = 0
    skipped: list[str] = field(default_factory=list)


def purge_remains(backend: Backend, address: Address) -> int:
    """Purge what the earlier lives of one session left behind; return how many there were."""
    markers = list(_markers(backend, address.namespace, address.marker_prefix))
    return sum(_purge(backend, generation, log) for generation, log in markers)


def sweep(backend: Backend, namespace: str) -> SweepReport:
    report = SweepReport()
    for generation, deleted_log in _markers(backend, namespace):
        with _skipping_unreadable(report, generation):
            head = heads.read_any(backend, generation.address)
            if head and head.expired(backend.clock()) and heads.remove_expired(backend, head):
                report.expired_sessions += 1
                head = None
            if deleted_log or head is None or head.generation != generation:
                report.purged_generations += _purge(backend, generation, deleted_log)
    for generation, group in groupby(_settled_objects(backend, namespace), lambda pair: pair[0]):
        with _skipping_unreadable(report, generation):
            stray = {object_id for _, object_id in group} - _referenced(backend, generation)
            backend.delete_objects(map(generation.object_key, stray))
            report.stray_objects += len(stray)
    return report


def namespaces(backend: Backend) -> set[str]:
    """Every namespace that has a record or an object."""
    keys = (item["pk"] for item in backend.pages("Scan", IndexName=RECENT_INDEX))
    paths = chain(keys, backend.list_objects("", delimiter="/"))
    return {match[1] for path in paths if (match := re.match(f"({PART})/", path))}


def _markers(
    backend: Backend, namespace: str, prefix: str = ""
) -> Iterator[tuple[Generation, str]]:
    for item in backend.query(marker_partition(namespace), prefix):
        parsed = Generation.parse(item["pk"] + item["sk"])
        if parsed and re.fullmatch(f"({RANDOM_ID})?", parsed[1]):
            yield parsed


def _purge(backend: Backend, generation: Generation, deleted_log: str) -> bool:
    """Remove what a marker names, then the marker. True if that was a whole generation."""
    if deleted_log:
        backend.delete_items(generation.prefix, log_prefix(deleted_log))
    elif _is_dead(backend, generation):
        backend.delete_objects(backend.list_objects(generation.prefix))
        backend.delete_items(generation.prefix)
    else:
        return False
    backend.write(items.delete(generation.marker_key(deleted_log)))
    return not deleted_log


def _is_dead(backend: Backend, generation: Generation) -> bool:
    # A plain read could see a new session's marker a moment before its head. A transaction waits
    # for the one that writes them both.
    moved_on = "attribute_not_exists(#pk) OR (attribute_exists(#gen) AND #gen <> :gen)"
    return backend.transact(items.check(generation.address.head_key, moved_on, gen=generation.id))


def _settled_objects(backend: Backend, namespace: str) -> Iterator[tuple[Generation, str]]:
    newest = backend.clock() - GRACE_SECONDS
    for key in backend.list_objects(f"{namespace}/"):
        parsed = Generation.parse(key)
        if parsed and re.fullmatch(OBJECT_ID, parsed[1]) and object_created_at(parsed[1]) < newest:
            yield parsed


def _referenced(backend: Backend, generation: Generation) -> set[str | None]:
    head: Head | None = heads.read_any(backend, generation.address)
    if head is None or head.generation != generation:
        return set()
    records = backend.query(generation.prefix, only=("pk", "sk", "v", *_POINTERS))
    return {
        pointed_object(item.get(name))
        for item in map(items.require_format, chain([head.item], records))
        for name in _POINTERS
    }


@contextmanager
def _skipping_unreadable(report: SweepReport, generation: Generation) -> Iterator[None]:
    try:
        yield
    except (CorruptSessionError, UnsupportedFormatError):
        report.skipped.append(generation.prefix)
