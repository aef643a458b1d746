"""One module for each group of routes. Importing it declares them on `app`."""

from lambdas.api.app import app
from lambdas.api.routes import (
    erasure,
    events,
    files,
    memory,
    messages,
    schedules,
    secrets,
    sessions,
    spend,
    turns,
)

__all__ = [
    "app",
    "erasure",
    "events",
    "files",
    "memory",
    "messages",
    "schedules",
    "secrets",
    "sessions",
    "spend",
    "turns",
]
