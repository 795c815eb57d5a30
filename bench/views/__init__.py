"""Turns each command's result into one document and its chart data."""
