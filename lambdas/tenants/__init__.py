"""What outlives a session: usage, budget, memory, schedules and secrets."""
