"""Runs the experiments of `bench diagnose` on the GPU."""
