"""Reads the state of the machine, and never changes it."""
