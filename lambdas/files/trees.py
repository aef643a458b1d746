"""A directory at one moment, and the record that holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from lambdas.files import rows
from lambdas.files.manifests import Entries, Manifests
from lambdas.files.models import Listing, Location, Source, StoredFile
from lambdas.files.rows import Difference, Row
from store_adapter import Put, Record, Records
from store_adapter.records import ANY


def root_name(area: str) -> str:
    """Every write is conditional on this record."""
    return f"totals/{area}"


@dataclass(frozen=True)
class Tree:
    """
    Attributes:
        recent: What the record itself adds to its manifests.
        inherited: The objects of its record or of the tree that it amends, which saves reading
            every entry.
    """

    manifests: Manifests = field(default_factory=Manifests)
    recent: Difference = field(default_factory=dict)
    inherited: tuple[str, ...] = ()

    @classmethod
    def read(cls, records: Records, record: Record) -> Self:
        with rows.reporting_damage():
            manifests = Manifests.read(records, record.value["manifests"])
            recent = rows.parsed(rows.from_json(record.value["recent"]))
        return cls(manifests, recent, record.attachments)

    @cached_property
    def entries(self) -> Entries:
        return self.manifests.entries(self.recent)

    @cached_property
    def files(self) -> Listing:
        return {path: stored.file for path, stored in self.entries.items()}

    @cached_property
    def sources(self) -> dict[str, Source]:
        """By digest: files with the same content share it."""
        return {file.sha256: source for file, source in self.entries.values()}

    @cached_property
    def objects(self) -> tuple[str, ...]:
        """Every S3 object that the tree needs. An amended tree may name some that it does not."""
        known = self.inherited or (object_id for object_id, _ in self.manifests.pointers)
        entries = self.recent if self.inherited else self.entries
        sources = (it.source for it in entries.values() if it)
        return tuple(
            sorted({*known, *(it.object_id for it in sources if isinstance(it, Location))})
        )

    def get(self, path: str) -> StoredFile | None:
        return next((layer[path] for layer in reversed(self._layers) if path in layer), None)

    @property
    def version(self) -> object:
        """Equal for trees that are stored alike, and quick to compare however large they are."""
        return self.manifests.pointers, self.recent

    def is_same(self, other: "Tree") -> bool:
        return self.version == other.version

    def changes_since(self, earlier: "Tree") -> Difference:
        """Content that has only moved to another pack is no change."""
        # Trees with the same base manifest can differ only in what they add to it.
        shared = self.manifests.pointers[:1] == earlier.manifests.pointers[:1] != []
        if not shared or self.is_same(earlier):
            return self.scanned_changes_since(earlier)
        paths = {path for layer in (*self._layers[1:], *earlier._layers[1:]) for path in layer}
        pairs = ((path, earlier.get(path), self.get(path)) for path in paths)
        return {path: new for path, old, new in pairs if (old and old.file) != (new and new.file)}

    def scanned_changes_since(self, earlier: "Tree") -> Difference:
        """The same, in memory for the changes alone. It reads every row each time."""
        if self.is_same(earlier):
            return {}
        return rows.parsed(rows.changed(earlier.scan(), self.scan()))

    def in_order(self) -> list[StoredFile]:
        return [self.entries[path] for path in sorted(self.entries)]

    def scan(self) -> Iterator[Row]:
        """In order of path, holding one row at a time."""
        layers = [*(it.scan() for it in self.manifests.layers), rows.of(self.recent)]
        return (row for row in rows.merged(layers) if row[1])

    def without_recent(self, records: Records) -> "Tree":
        """The same files, for a record that stays small."""
        manifests = self.manifests.extended(records, self.recent)
        return Tree(manifests, {}, (*self.objects, manifests.pointers[-1][0]))

    def amended(self, changes: Difference) -> "Tree":
        return Tree(self.manifests, {**self.recent, **changes}, self.objects)

    @cached_property
    def _layers(self) -> list[Difference]:
        return [*(layer.entries for layer in self.manifests.layers), self.recent]

    def put(self, name: str, expect: str | None = ANY, **more: Any) -> Put:
        """A record of this tree. It names the tree's objects, which keeps them from the sweep."""
        recent = list(rows.to_json(rows.of(self.recent)))
        value = {**more, "manifests": self.manifests.pointers, "recent": recent}
        return Put(name, value, expect, attachments=self.objects)
