"""Holds the numerics of the output check: operands, a float64 reference and error bounds."""
