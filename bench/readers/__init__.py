"""Reads trace files and runs as timelines. `detect.read_trace` picks the reader by content."""
