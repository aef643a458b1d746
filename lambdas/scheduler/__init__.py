"""Starts the turn of a schedule that is due."""
