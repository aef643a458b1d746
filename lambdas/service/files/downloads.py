"""Finds the stored file that a caller names."""

from lambdas.files import snapshots
from lambdas.files.models import StoredFile, path_fault
from lambdas.files.store import Files
from lambdas.service.problems import ProblemError


def version(files: Files, name: str, sha256: str | None) -> StoredFile:
    """The file as it was when it had `sha256`, or as it is."""
    stored = existing(files, name)  # first, so that no version of a deleted file is served
    if not sha256 or sha256 == stored.file.sha256:
        return stored
    if earlier := snapshots.version_of(files.records, stored.file.path, sha256):
        return earlier
    raise ProblemError(409, "file_changed", "This file has changed since.")


def existing(files: Files, name: str) -> StoredFile:
    stored = files.get(checked(name)) or files.get(files.spelled(name))
    if stored and stored.file.kind == "link":
        detail = "That is a symbolic link, which is never followed. An archive holds it as a link."
        raise ProblemError(404, "file_not_found", detail)
    if stored is None or stored.file.kind != "file":
        raise ProblemError(404, "file_not_found", f"The {files.area} has no such file.")
    return stored


def checked(name: str) -> str:
    if fault := path_fault(name):
        raise ProblemError(422, "invalid_path", fault)
    return name
