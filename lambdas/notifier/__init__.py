"""Tells the outside that a turn has ended or is waiting: EventBridge, and a signed webhook."""
