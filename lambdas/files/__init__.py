"""Directories kept in the store: a session's workspace, its spilled tool output, and memory.

docs/files.md describes the stored format.
"""
