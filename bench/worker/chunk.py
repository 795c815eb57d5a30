"""Finds how many iterations can be queued behind the gate."""

import time
from collections.abc import Sequence

from bench.gpu.blocks import GateExpiredError
from bench.gpu.gate import why_unusable
from bench.gpu.loop import Call
from bench.gpu.timer import BlockMode, Timer
from bench.runner.messages import Chunk

# Launches have been reported to block near 1,000 pending. Trials stop here, and the chunk is half
# of the largest that passed.
_MAX_TRIAL_ENTRIES = 640
_LONG_ENOUGH_NS = 20_000_000
_FLUSH_ENTRIES = 3  # the kernel, and the two events of the iteration that follows
_TRIES = 2  # a host that was descheduled also lets the gate expire


def find_chunk(
    timer: Timer, steps: Sequence[Call], launches: int, flush: Call | None = None
) -> Chunk:
    """Grows from one iteration of `launches` kernels and memsets, with events around each step."""
    if reason := why_unusable():
        return Chunk(0, reason)
    entries = launches + 2 * len(steps) + (_FLUSH_ENTRIES if flush else 0)
    mode = BlockMode(gated=True, bracketed=True, flush=flush)
    passed, trial = 0, 1
    while True:
        began = time.monotonic_ns()
        blocked_in = _blocked_in(timer, steps, trial, mode)
        if blocked_in is not None:
            break
        passed, trial = trial, 2 * trial
        if trial * entries > _MAX_TRIAL_ENTRIES or time.monotonic_ns() - began > _LONG_ENOUGH_NS:
            break
    if passed:
        return Chunk(max(1, passed // 2))
    if entries > _MAX_TRIAL_ENTRIES:
        return Chunk(0, f"one iteration is {launches} launches, which overfills the launch queue")
    return blocked(str(blocked_in))


def blocked(label: str) -> Chunk:
    """No chunk, because this step's call waits for the GPU."""
    return Chunk(0, f"the {label} call blocks the host behind the gate", blocking_call=label)


def _blocked_in(
    timer: Timer, steps: Sequence[Call], iterations: int, mode: BlockMode
) -> str | None:
    slowest = None
    for _ in range(_TRIES):
        try:
            timer.warm(steps, iterations, mode)
        except GateExpiredError as expired:
            slowest = expired.slowest_call
        else:
            return None
    return slowest
