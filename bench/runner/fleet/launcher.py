"""Runs one of Ansible's commands as the controller's child: launcher.py PARENT COMMAND ARGUMENTS...

ansible-runner gives its child a terminal that nobody sees, and lets it outlive its parent.
"""

import fcntl
import os
import runpy
import sys
import termios
from contextlib import suppress
from importlib import import_module

from bench.orphans import die_with_parent

_POLL_INTERVAL_S = 0.02


def main() -> None:
    """Prepares this process, and then becomes the command."""
    parent, command, *arguments = sys.argv[1:]
    die_with_parent(int(parent))
    own = os.getpid()
    os.register_at_fork(after_in_child=lambda: _bind_worker(own))
    # With no terminal, ssh refuses an unknown host instead of asking about it for ever.
    with suppress(OSError):
        fcntl.ioctl(sys.stdin, termios.TIOCNOTTY)
    # Ansible's own prompts, such as that of ask_vault_pass, would then wait on stdin.
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    # Ansible looks at every host a thousand times a second, and only its own config file can
    # change that. The file is the user's, and this machine may be one of those being measured.
    constants = import_module("ansible.constants")
    interval_s = max(constants.DEFAULT_INTERNAL_POLL_INTERVAL, _POLL_INTERVAL_S)
    vars(constants)["DEFAULT_INTERNAL_POLL_INTERVAL"] = interval_s
    sys.argv = [f"ansible-{command}", *arguments]
    runpy.run_module(f"ansible.cli.{command}", run_name="__main__")


def _bind_worker(launcher: int) -> None:
    """Makes a worker of Ansible's end with it. What a worker itself starts is left alone."""
    if os.getppid() == launcher:
        die_with_parent(launcher)
