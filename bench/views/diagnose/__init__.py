"""Shows a diagnosis as a document and as a page."""
