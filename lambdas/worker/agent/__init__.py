"""Which agent runs, and what its own code is given."""
