"""Treats the layers of a run as a network: which belong together, and what they add up to."""
