"""A tool call and a warm turn, each beside the bare SDK's."""
