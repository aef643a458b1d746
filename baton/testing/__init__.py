"""Test an agent with pytest: the real CLI and Baton's own functions, against a scripted model.

See docs/local.md.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baton.local.model import Reply
    from baton.testing.deployment import Deployment, deployed
    from baton.testing.script import Model, call, echo, results

__all__ = ["Deployment", "Model", "Reply", "call", "deployed", "echo", "results"]


def __getattr__(name: str) -> Any:
    """Imported on first use: pytest loads this package wherever Baton is installed."""
    if name not in __all__:
        raise AttributeError(f"module 'baton.testing' has no attribute {name!r}")
    module = "deployment" if name in ("Deployment", "deployed") else "script"
    return getattr(importlib.import_module(f"baton.testing.{module}"), name)
