"""Replays a trace from its dependencies, to predict what a change to the program would gain."""
