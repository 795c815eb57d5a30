"""Follows cases over many runs, and finds their steps and creep. `boards.py` is the way in."""
