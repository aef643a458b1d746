"""Backups as directories of plain files. docs/storage.md describes the format."""

from baton.backups.backing_up import back_up
from baton.backups.report import Report
from baton.backups.restoring import restore

__all__ = ["Report", "back_up", "restore"]
