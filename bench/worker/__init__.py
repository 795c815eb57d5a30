"""Everything here runs in a child process, which does the measuring and may be lost."""
