"""Declares a power meter, and samples one from a thread while something else goes on."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Protocol


class NoMeterError(Exception):
    """This machine offers no power sensor. The message says why, and what to do if anything."""


class Sample(NamedTuple):
    """A meter's raw values by rail, at a moment of the monotonic clock."""

    time_ns: int
    values: dict[str, float]


class PowerSpan(NamedTuple):
    """A rail's mean power over a short time."""

    watts: float
    duration_ns: int


class Meter(Protocol):
    """A source of the power on some rails, which it only ever reads."""

    interval_s: float  # between two samples

    def read(self) -> dict[str, float]:
        """Returns the raw value of each rail that answers."""

    def spans(self, rail: str, samples: Sequence[Sample]) -> list[PowerSpan]:
        """Returns a rail's power from the first sample to the last. Each must hold that rail."""

    def step_w(self, rail: str) -> float:
        """Returns the step in which a rail's readings move, or 0 if it is too fine to matter."""


@contextmanager
def sampling(meter: Meter) -> Iterator[list[Sample]]:
    """Yields a list that gains a sample at each of the meter's intervals, until the block ends."""
    samples: list[Sample] = []
    ended = threading.Event()

    def keep_sampling() -> None:
        while not ended.wait(meter.interval_s):
            values = meter.read()
            samples.append(Sample(time.monotonic_ns(), values))

    thread = threading.Thread(target=keep_sampling, daemon=True)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()
