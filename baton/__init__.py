"""The command, the local stack and `baton.testing`. The client's names are `baton_client`'s."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baton_client import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command can say which extra is missing."""
    if not name[0].isupper():  # a submodule that has yet to be imported
        raise AttributeError(f"module 'baton' has no attribute {name!r}")
    return getattr(importlib.import_module("baton_client"), name)
