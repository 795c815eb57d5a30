"""Sets the runs of several boards side by side, and compares two such sets board by board."""
