"""Runs blocks of iterations: it sizes them, warms the GPU for them, and retries an expired gate.

A sweep's passes, a diagnosis's experiments and the traced pass all run their blocks through this
module. Each reduces the blocks to figures in its own way.
"""

import gc
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from bench.gpu.gate import GateExpiredError, why_unusable
from bench.gpu.loop import Call
from bench.gpu.timer import CLOCK_PROBE_NS, BlockMode, TimedBlock, Timer
from bench.model.figure import clocks_differ
from bench.runner.messages import Chunk

Result = TypeVar("Result")

_WARM_BLOCK_NS = 2_000_000
_CLOCK_HOLDS_WITHIN = 0.02
_MOST_WARMUPS = 4  # a clock that never holds is measured as it is, and recorded

# Launches have been reported to block near 1,000 pending. Trials stop here, and the chunk is half
# of the largest that passed.
_MAX_TRIAL_ENTRIES = 640
_LONG_ENOUGH_TRIAL_NS = 20_000_000
_FLUSH_ENTRIES = 3  # the kernel, and the two events of the iteration that follows
_EXPIRIES_OF_A_TRIAL = 2  # a host that was descheduled also lets the gate expire


def iterations_in(span_ns: float, pace_ns: float, most: int) -> int:
    """Returns how many iterations fill that time at that pace: at least 1, and at most `most`."""
    return max(1, min(round(span_ns / pace_ns), most))


@dataclass
class WallPace:
    """The wall time of one iteration, as warm-up blocks have shown it. It sizes later blocks."""

    keep_least: bool = False  # whether to keep the least time seen rather than the latest
    ns: float = 0  # 0 until the first block has run

    def update(self, ns: float) -> None:
        """Takes in the pace of one more block."""
        self.ns = min(self.ns, ns) if self.keep_least and self.ns else ns


class BlockRunner:
    """Runs the blocks of one case in one process, and watches the GPU's clock across them.

    A governor takes tens of milliseconds to notice a new load, so a clock that can move must hold
    for a whole warm-up after every change of mode. One that has never moved needs one block.
    """

    def __init__(self, timer: Timer, warmup_ns: int, clock_moves: bool) -> None:
        self.timer = timer
        self._warmup_ns = warmup_ns
        self._clock_moves = clock_moves
        self._first_mhz: float | None = None
        self._warmed = False

    def sample(self, calls: Sequence[Call], iterations: int, mode: BlockMode) -> TimedBlock:
        """Measures one block, and notes whether the clock has moved."""
        block = self.timer.measure(calls, iterations, mode)
        self._observe(block.gpu_mhz)
        return block

    def warm(self, run_block: Callable[[], float | None]) -> None:
        """Calls `run_block`, which returns the GPU's clock in MHz, until that clock holds."""
        began = held_since = time.monotonic_ns()
        held_mhz = None
        while True:
            gpu_mhz = run_block()
            now = time.monotonic_ns()
            self._observe(gpu_mhz)
            if clocks_differ(held_mhz, gpu_mhz, _CLOCK_HOLDS_WITHIN):
                held_mhz, held_since = gpu_mhz, now
            held_mhz = held_mhz or gpu_mhz
            hold_ns = self._warmup_ns if self._clock_moves or not self._warmed else 0
            if now - held_since >= hold_ns or now - began >= _MOST_WARMUPS * self._warmup_ns:
                self._warmed = True
                return

    def warm_and_learn_pace(
        self,
        run_iterations: Callable[[int], float | None],
        pace: WallPace,
        most_iterations: Callable[[], int],
        *,
        gated: bool,
    ) -> None:
        """Warms with short blocks, each sized by `pace` and each updating it."""

        def run_block() -> float | None:
            iterations = iterations_in(_WARM_BLOCK_NS, pace.ns, most_iterations()) if pace.ns else 1
            began = time.monotonic_ns()
            gpu_mhz = run_iterations(iterations)
            took_ns = max(1000, time.monotonic_ns() - began - CLOCK_PROBE_NS)
            # A free-running block opens with one iteration more than it was asked for.
            pace.update(took_ns / (iterations if gated else iterations + 1))
            return gpu_mhz

        self.warm(run_block)

    def _observe(self, gpu_mhz: float | None) -> None:
        self._first_mhz = self._first_mhz or gpu_mhz
        if clocks_differ(self._first_mhz, gpu_mhz):
            self._clock_moves = True


class NotQueuedError(Exception):
    """No work can be queued behind the gate. The message says why."""


class GateRetries:
    """A chunk that halves whenever the gate expires, and is given up after too many expiries."""

    def __init__(self, chunk: Chunk, most_expiries: int) -> None:
        self.chunk = chunk
        self._expiries_left = most_expiries

    def run(self, run_block: Callable[[], Result]) -> Result:
        """Calls `run_block` until the gate holds. It should size its block by `chunk`.

        Raises `NotQueuedError` once the chunk is empty.
        """
        while self.chunk.iterations:
            try:
                return run_block()
            except GateExpiredError as expired:
                self._expiries_left -= 1
                if self._expiries_left:
                    self.chunk = Chunk(max(1, self.chunk.iterations // 2))
                else:
                    label = expired.slowest_call
                    reason = f"the {label} call blocks the host behind the gate"
                    self.chunk = Chunk(0, reason, blocking_call=label)
        raise NotQueuedError(self.chunk.reason)


def find_chunk(
    timer: Timer, steps: Sequence[Call], launches: int, flush: Call | None = None
) -> Chunk:
    """Finds how many iterations can be queued behind the gate, by trials that double in size.

    `launches` counts the kernels and memsets of one iteration.
    """
    if reason := why_unusable():
        return Chunk(0, reason)
    entries = launches + 2 * len(steps) + (_FLUSH_ENTRIES if flush else 0)
    mode = BlockMode(gated=True, bracketed=True, flush=flush)
    passed, trial = 0, 1
    while True:
        began = time.monotonic_ns()
        retries = GateRetries(Chunk(trial), _EXPIRIES_OF_A_TRIAL)
        try:
            # A trial is tried again at its full size, since that size is what it tests.
            retries.run(partial(timer.warm, steps, trial, mode))
        except NotQueuedError:
            break
        passed, trial = trial, 2 * trial
        took_ns = time.monotonic_ns() - began
        if trial * entries > _MAX_TRIAL_ENTRIES or took_ns > _LONG_ENOUGH_TRIAL_NS:
            break
    if passed:
        return Chunk(max(1, passed // 2))
    if entries > _MAX_TRIAL_ENTRIES:
        return Chunk(0, f"one iteration is {launches} launches, which overfills the launch queue")
    return retries.chunk


@contextmanager
def no_collection() -> Iterator[None]:
    """Holds off Python's garbage collector, whose pause between two blocks could move the clock."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
