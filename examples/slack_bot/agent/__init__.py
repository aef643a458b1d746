"""What Baton runs."""
