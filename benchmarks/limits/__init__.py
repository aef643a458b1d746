"""Each route at its documented limit, against its function's memory and share of CPU."""
