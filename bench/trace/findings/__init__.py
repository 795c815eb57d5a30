"""Turns gaps and causes into findings. Each rule is a function of the evidence."""
