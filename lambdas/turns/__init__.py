"""What the functions share: turns, their states, the event log, files and wake-ups."""
