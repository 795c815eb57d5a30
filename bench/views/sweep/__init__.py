"""Shows a sweep's result, for `bench sweep` and `bench report`."""
