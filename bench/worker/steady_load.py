"""Keeps the GPU's load the same for long enough that a power sensor can be read."""

import time
from collections.abc import Sequence

from bench.gpu.context import GpuContext
from bench.gpu.loop import Call
from bench.gpu.timer import Timer
from bench.model.energy import SETTLE_NS, WINDOW_NS
from bench.runner.messages import Ready, SteadyWindow
from bench.worker.blocks import iterations_in, no_collection
from bench.worker.workload import Workload

_BLOCK_NS = 100_000_000  # The pause between two blocks is then a few thousandths of the time.
_MOST_ITERATIONS = 50_000


def hold_load(context: GpuContext, timer: Timer, ready: Ready | None) -> SteadyWindow:
    """Runs a case, or nothing, until a sensor has settled and then for the window to be read."""
    if ready is None:
        context.stream.synchronize()
        start_ns = time.monotonic_ns() + SETTLE_NS
        time.sleep((SETTLE_NS + WINDOW_NS) / 1e9)
        return SteadyWindow(start_ns, time.monotonic_ns())
    with Workload(context, ready.case, ready.choice) as workload:
        steps = workload.steps()
        conv = next(step for step in steps if step.label == ready.case.convolution.value)
        workload.require_right(conv, ready.sample, "when its energy was measured")
        workload.run(steps)  # A kernel's first launch is slow, and must not count as settling.
        with no_collection():
            settling = _run_for(SETTLE_NS, timer, steps, _BLOCK_NS)
            pace_ns = (settling.end_ns - settling.start_ns) / settling.iterations
            return _run_for(WINDOW_NS, timer, steps, pace_ns)


def _run_for(span_ns: int, timer: Timer, steps: Sequence[Call], pace_ns: float) -> SteadyWindow:
    """Runs free-running blocks for at least that long. `pace_ns` sizes the first block."""
    start_ns = end_ns = time.monotonic_ns()
    iterations = 0
    while end_ns - start_ns < span_ns:
        block = iterations_in(_BLOCK_NS, pace_ns, _MOST_ITERATIONS)
        timer.run_without_events(steps, block)
        iterations += block + 1  # A free-running block opens with one more than it was asked for.
        end_ns = time.monotonic_ns()
        pace_ns = (end_ns - start_ns) / iterations
    return SteadyWindow(start_ns, end_ns, iterations)
