"""Reads and writes a run's folder."""
