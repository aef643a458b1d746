"""Purges what deleted and expired sessions leave behind."""
