"""A client for Baton's HTTP API. See docs/client.md."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baton.client import Client
    from baton.errors import ApiError, BatonError
    from baton.session import Session
    from lambdas.turns.models import Event
    from lambdas.turns.models import TurnView as Turn
    from lambdas.turns.states import Status

__all__ = ["ApiError", "BatonError", "Client", "Event", "Session", "Status", "Turn"]

_HOMES = {
    "ApiError": "baton.errors:ApiError",
    "BatonError": "baton.errors:BatonError",
    "Client": "baton.client:Client",
    "Event": "lambdas.turns.models:Event",
    "Session": "baton.session:Session",
    "Status": "lambdas.turns.states:Status",
    "Turn": "lambdas.turns.models:TurnView",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command can say which extra is missing."""
    if name not in _HOMES:
        raise AttributeError(f"module 'baton' has no attribute {name!r}")
    return pkgutil.resolve_name(_HOMES[name])
