"""Builds the one screen on which `bench sweep` and `bench report` answer."""
