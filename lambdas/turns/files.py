"""Names whose users are moving to `lambdas.files.models`."""

from store_adapter import MAX_BYTES

MAX_FILE_BYTES = MAX_BYTES


class WorkspaceFullError(Exception):
    """A directory would pass one of its limits. Nothing was changed."""


def path_fault(path: str) -> str | None:
    """Why `path` cannot name something inside a directory, if it cannot."""
    parts = path.split("/")
    if "\0" in path or {"", ".", ".."} & set(parts):
        return "A path must stay inside the workspace: relative, with no empty, '.' or '..' part."
    if max(len(part.encode(errors="replace")) for part in parts) > 255:
        return "Each part of a path may be 255 bytes at most."
    return None
