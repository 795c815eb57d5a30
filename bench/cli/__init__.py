"""Holds one file for each command, which takes its arguments and gives its exit status."""
