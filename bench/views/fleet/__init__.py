"""Shows a sweep of several boards, and the comparison of two such sweeps."""
