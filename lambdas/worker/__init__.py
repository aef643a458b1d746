"""Runs the Claude CLI for one turn, or for as much of it as fits in one invocation."""
