"""Kept for programs that import from here. The code is in `baton_client`."""

from baton_client.signing import Bearer, SigV4

__all__ = ["Bearer", "SigV4"]
