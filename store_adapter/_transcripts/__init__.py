"""Transcripts: logs of chunks, appended to, read and cut."""
