"""Shows a comparison as a document, a page, JSON and JUnit XML."""
