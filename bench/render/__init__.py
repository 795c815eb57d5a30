"""Shows documents and tables as text, Markdown, CSV or HTML. It knows nothing of convolutions."""
