"""Purges what deleted and expired sessions leave behind, and carries out erasures."""
