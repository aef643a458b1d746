"""Kept for programs that import from here. The code is in `baton_client`."""

from baton_client.errors import ApiError, BatonError

__all__ = ["ApiError", "BatonError"]
