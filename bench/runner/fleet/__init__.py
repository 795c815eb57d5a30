"""Runs one sweep on several boards through Ansible. Each board has a supervisor of its own."""
