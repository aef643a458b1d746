"""The web console: static files, and a relay through which they reach the public API."""

from baton.console.app import local_console, operator_console

__all__ = ["local_console", "operator_console"]
