"""Takes the cases of a sweep through its stages, and saves each result as it arrives."""
