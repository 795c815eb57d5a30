"""Finds the gaps of a timeline, gives each its causes, and turns those into findings."""
