"""Kept for programs that import from here. The code is in `baton_client`."""

from baton_client.client import LOCAL_PORT, LOCAL_URL, Client

__all__ = ["LOCAL_PORT", "LOCAL_URL", "Client"]
