"""Turns a wake-up into one worker invocation, and sees to it that another follows."""
