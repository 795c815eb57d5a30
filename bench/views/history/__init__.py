"""Shows a history as a document, a page, JSON and pytest-benchmark's files."""
