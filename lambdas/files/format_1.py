"""Format 1: a record for each path. A directory stays in it until a worker opens it.

Until then a worker of release 1 may be running, so uploads are written as it expects them.
"""

import base64
from collections.abc import Callable, Iterator
from itertools import islice

from lambdas.files import merging
from lambdas.files.limits import Quota, Totals
from lambdas.files.models import (
    DIRECTORY_MODE,
    File,
    Listing,
    Location,
    StoredFile,
    parents,
)
from lambdas.files.trees import Tree, root_name
from store_adapter import Delete, Put, Record, Records, encode

_INLINE_BYTES = 4096
_CHANGES_PER_COMMIT = 90


def is_format_1(root: Record | None) -> bool:
    return root is not None and isinstance(root.value, list)


class Format1Files:
    def __init__(self, records: Records, quota: Quota) -> None:
        self._records = records
        self._area, self._quota = quota.area, quota

    def get(self, path: str) -> StoredFile | None:
        record = self._records.get(self._name(path))
        return _stored(record) if record else None

    def scan(self, after: str | None = None, page_size: int = 1000) -> Iterator[StoredFile]:
        return map(_stored, self._scan(after, page_size))

    def tree(self) -> Tree:
        found = {stored.file.path: stored for stored in self.scan()}
        files = {path: it.file for path, it in found.items()}
        placed = files | merging.moved_aside(files)
        return Tree(
            recent={it.path: StoredFile(it, found[path].source) for path, it in placed.items()}
        )

    def edit(
        self, root: Record, path: str, update: Callable[[Listing], Listing], content: bytes
    ) -> None:
        """Change one path. `update` is given that path, its parents, and one path below it."""
        names = map(self._name, [path, *parents([path])])
        near = map(_stored, self._records.get_many(names).values())
        below = map(_stored, islice(self._records.scan(self._name(f"{path}/"), page_size=1), 1))
        before = {file.path: file for file, _ in (*near, *below)}
        after = update(before)
        was, old, new = Totals(*root.value), Totals.of(before), Totals.of(after)
        totals = Totals(was.files + new.files - old.files, was.size + new.size - old.size)
        self._quota.check(was, totals)
        change = self._put(after[path], content) if path in after else Delete(self._name(path))
        self._records.commit(Put(root_name(self._area), list(totals), root.revision), change)

    def clear(self) -> None:
        """Remove the records, once format 2 has taken their place."""
        deletions = (Delete(record.name) for record in self._scan())
        while batch := list(islice(deletions, _CHANGES_PER_COMMIT)):
            self._records.commit(*batch)

    def _scan(self, after: str | None = None, page_size: int = 1000) -> Iterator[Record]:
        start = self._name(after or "")  # skips the record that release 1 refuses
        return self._records.scan(self._name(""), after=start, page_size=page_size)

    def _put(self, file: File, content: bytes) -> Put:
        small = len(content) <= _INLINE_BYTES
        value = {name: getattr(file, name) for name in (*File._fields, "executable")}
        value["inline"] = base64.b64encode(content).decode() if small else None
        del value["mode"]
        attachment = None if small else self._records.attach(content)
        return Put(self._name(file.path), value, attachment=attachment)

    def _name(self, path: str) -> str:
        """A path that is too long for a key, or not UTF-8, keeps its start and gains a digest."""
        start = path.encode(errors="ignore")[:800].decode(errors="ignore")
        return f"{self._area}/{path}" if start == path else f"{self._area}/{start}\0{encode(path)}"


def _stored(record: Record) -> StoredFile:
    value = record.value
    modes = {"file": 0o755 if value["executable"] else 0o644, "directory": DIRECTORY_MODE}
    fields = {**value, "mode": modes.get(value["kind"], 0)}
    file = File(*(fields[name] for name in File._fields))
    if record.attachment:
        return StoredFile(file, Location(record.attachment, 0, file.size))
    return StoredFile(file, base64.b64decode(value["inline"] or ""))
