"""Opens, decodes and writes other people's files.

The set-up scripts use this before anything is installed, so it needs only the standard library.
"""
