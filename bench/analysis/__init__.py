"""Draws conclusions from measurements. Nothing here reads a file or touches a GPU."""
