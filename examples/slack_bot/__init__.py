"""An agent in Slack threads, built on Baton without changing it. See README.md."""
