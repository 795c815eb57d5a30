"""Tells a user who wants the boards stopped from a controller that only has to go."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Wishes:
    """What the signals so far have asked for."""

    def __init__(self) -> None:
        self.stop = False  # Ctrl-C stops the boards' sweeps.
        self.leave = False  # A closed terminal, a shutdown or a second Ctrl-C lets them run.

    def note(self, number: int, _: object) -> None:
        """Handles one signal."""
        if number == signal.SIGINT and not self.stop:
            self.stop = True
        else:
            self.leave = True

    @property
    def any(self) -> bool:
        """Whether the sweep is not to go on as it was."""
        return self.stop or self.leave


@contextmanager
def noted_signals() -> Iterator[Wishes]:
    """Notes signals instead of raising, so that none cuts short the saving of a run."""
    wishes = Wishes()
    numbers = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM)
    heeded = (number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN)
    before = {number: signal.signal(number, wishes.note) for number in heeded}
    try:
        yield wishes
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
