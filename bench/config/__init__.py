"""Turns YAML, or a run's summary, into a plan of validated cases."""
