"""Shows a preview on one screen, in full, as JSON and as a page."""
