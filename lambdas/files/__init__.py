"""Directories kept in the store: a session's workspace, its spilled tool output, and memory.

docs/storage.md describes the stored format.
"""
