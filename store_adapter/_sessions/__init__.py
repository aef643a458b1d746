"""A session as a whole: its head, its lease, and how it is created, listed and removed."""
