"""Works out what changed between two runs, why, and what to do. `runs.py` is the way in."""
