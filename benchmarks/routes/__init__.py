"""Every route and command, on a small input and on one ten times as large."""
