"""Kept for programs that import from here. The code is in `baton_client`."""

from baton_client.session import Session

__all__ = ["Session"]
