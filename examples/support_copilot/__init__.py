"""A support copilot, built on Baton without touching it. See README.md."""
