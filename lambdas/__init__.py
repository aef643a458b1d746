"""The code that runs on Lambda."""
