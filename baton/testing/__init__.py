"""Test an agent with pytest: the real CLI and Baton's own functions, against a scripted model.

See docs/testing.md.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from baton.local.model import REFUSAL, USAGE_LIMIT_REACHED, Reply
    from baton.local.oauth import OAuthProvider, oauth_provider
    from baton.testing.deployment import Deployment, deployed
    from baton.testing.script import Model, call, echo, results

__all__ = [
    "REFUSAL",
    "USAGE_LIMIT_REACHED",
    "Deployment",
    "Model",
    "OAuthProvider",
    "Reply",
    "call",
    "deployed",
    "echo",
    "oauth_provider",
    "results",
]
_MODULES = (
    "baton.local.model",
    "baton.local.oauth",
    "baton.testing.script",
    "baton.testing.deployment",
)


def __getattr__(name: str) -> Any:
    """Imported on first use: pytest loads this package wherever Baton is installed."""
    if name not in __all__:
        raise AttributeError(f"module 'baton.testing' has no attribute {name!r}")
    modules = map(importlib.import_module, _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
