"""Takes a few cases through rounds of controlled experiments."""
