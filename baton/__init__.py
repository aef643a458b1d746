"""The command, the local stack and `baton.testing`. The client's names are `baton_client`'s."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baton_client import (
        ApiError,
        AsyncClient,
        AsyncSession,
        BatonError,
        Client,
        Event,
        Session,
        Status,
        Turn,
    )

__all__ = [
    "ApiError",
    "AsyncClient",
    "AsyncSession",
    "BatonError",
    "Client",
    "Event",
    "Session",
    "Status",
    "Turn",
]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command can say which extra is missing."""
    if name not in __all__:
        raise AttributeError(f"module 'baton' has no attribute {name!r}")
    return getattr(importlib.import_module("baton_client"), name)
