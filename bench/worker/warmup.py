"""Warms each pass in its own mode until the GPU's clock holds."""

import time
from collections.abc import Callable

from bench.model.figure import clocks_differ

_HOLDS = 0.02
_MOST_WARMUPS = 4  # a clock that never holds is measured as it is, and recorded


class Warmer:
    """One repeat's warm-ups.

    A governor takes tens of milliseconds to notice a new load, so a clock that can move must hold
    for a whole warm-up after every change of mode. One that has never moved needs one block.
    """

    def __init__(self, warmup_ns: int, clock_moves: bool) -> None:
        self._warmup_ns = warmup_ns
        self._clock_moves = clock_moves
        self._first_mhz: float | None = None
        self._warmed = False

    def observe(self, gpu_mhz: float | None) -> None:
        """Notes a reading of the clock."""
        self._first_mhz = self._first_mhz or gpu_mhz
        if clocks_differ(self._first_mhz, gpu_mhz):
            self._clock_moves = True

    def warm(self, run_block: Callable[[], float | None]) -> None:
        """Runs blocks, each of which returns the clock."""
        began = held_since = time.monotonic_ns()
        held_mhz = None
        while True:
            gpu_mhz = run_block()
            now = time.monotonic_ns()
            self.observe(gpu_mhz)
            if clocks_differ(held_mhz, gpu_mhz, _HOLDS):
                held_mhz, held_since = gpu_mhz, now
            held_mhz = held_mhz or gpu_mhz
            hold_ns = self._warmup_ns if self._clock_moves or not self._warmed else 0
            if now - held_since >= hold_ns or now - began >= _MOST_WARMUPS * self._warmup_ns:
                self._warmed = True
                return
