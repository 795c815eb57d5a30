"""Declares the errors that a person can act on. Each message names the cause and the next step."""


class BenchError(Exception):
    """An expected failure, shown as a message and never as a traceback."""

    exit_status = 1


class InputError(BenchError):
    """A config, run or argument is at fault."""

    exit_status = 2


class MachineError(BenchError):
    """This machine cannot do what was asked: no GPU, a broken install, a full disk."""

    exit_status = 3
