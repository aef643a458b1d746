"""Replies about changes to files, and about archives."""

from typing import Literal

from pydantic import Field

from lambdas.turns.models import Model


class FileChange(Model):
    """A file or a link. `size` is its new size, or for a deleted one the size that it had."""

    path: str
    change: Literal["added", "modified", "deleted"]
    size: int
    sha256: str = Field("", description="Of the new content, for a download. Empty if deleted.")


class Unpacked(Model):
    """How many files and links an archive held, and their size in bytes."""

    files: int
    size: int
