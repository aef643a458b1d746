"""The client for a Baton deployment."""
