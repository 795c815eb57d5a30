"""Writes a run's results as code: the choices to build in, and a case's reproducer."""
