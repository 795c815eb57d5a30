"""Shows why a trace's GPU was idle, as a document, a page, CSV and a Perfetto file."""
