"""Checks whether this machine can run a sweep, and names the fix for whatever is in the way."""
