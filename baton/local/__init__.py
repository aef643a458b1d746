"""Baton on one machine: the deployed handlers, run against an emulator on loopback."""
