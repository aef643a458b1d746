"""One module for each group of routes. Importing it declares them on `app`."""

from lambdas.api.app import app
from lambdas.api.routes import events, files, messages, sessions, turns

__all__ = ["app", "events", "files", "messages", "sessions", "turns"]
