"""Draws conclusions from what a diagnosis measured. `conclude.py` is the way in."""
