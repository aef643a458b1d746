"""The function that stands between Slack and Baton."""
