"""Finds the gaps: on each device, the time between operations in which none runs."""

from dataclasses import dataclass

import numpy as np

from bench.model.columns import Ints, distinct_values, median, narrowed
from bench.model.timeline import Spans
from bench.trace.linked import Linked

ASSUMED_FLOOR_NS = 2000
FLOOR_PAIRS = 20
QUEUED_AHEAD_NS = 10_000


@dataclass(frozen=True, eq=False)
class Gaps(Spans):
    """A table of gaps, sorted by device and then by time."""

    device: Ints
    before: Ints  # the op that ended last before the gap
    after: Ints  # the op that ends the gap
    # Gaps share this id until an op is already queued as its predecessor ends.
    starvation_id: Ints


@dataclass(frozen=True)
class Floor:
    """The usual gap between two kernels when the second was queued in good time."""

    time_ns: int
    pairs: int


def find_gaps(linked: Linked) -> Gaps:
    """Finds each device's gaps, over all streams and processes, between its first and last op."""
    ops = linked.ops
    parts = []
    first_id = 0
    for device in distinct_values(ops.device):
        order = linked.in_start_order(ops.device == device)
        reach_ns = np.maximum.accumulate(ops.end_ns[order])
        last = narrowed(np.where(ops.end_ns[order] == reach_ns, np.arange(len(order)), 0))
        last = np.maximum.accumulate(last)
        later = order[1:]
        queued = linked.has_launch[later] & (linked.submitted_ns[later] <= reach_ns[:-1])
        at = ops.start_ns[later] > reach_ns[:-1]
        parts.append(
            Gaps.of(
                start_ns=reach_ns[:-1][at],
                end_ns=ops.start_ns[later[at]],
                device=device,
                before=order[last[:-1][at]],
                after=later[at],
                starvation_id=(np.cumsum(queued) - queued)[at] + first_id,
            )
        )
        first_id += len(order)
    return Gaps.joined(parts)


def find_floor(linked: Linked, gaps: Gaps) -> Floor:
    """Measures the median gap between two kernels of one stream, the second launched early."""
    ops, first, second = linked.ops, gaps.before, gaps.after
    pair = linked.is_kernel[first] & linked.is_kernel[second] & linked.has_launch[second]
    pair &= (ops.stream[first] == ops.stream[second]) & (ops.process[first] == ops.process[second])
    pair &= linked.submitted_ns[second] + QUEUED_AHEAD_NS <= gaps.start_ns
    gaps_ns = gaps.duration_ns[pair]
    enough = len(gaps_ns) >= FLOOR_PAIRS
    return Floor(median(gaps_ns) if enough else ASSUMED_FLOOR_NS, len(gaps_ns))


def split_ns(linked: Linked, gaps: Gaps) -> Ints:
    """Returns the moment in each gap at which the next op's launch returned.

    It is clamped to the gap, and is the gap's start if no launch was recorded.
    """
    clamped = np.clip(linked.submitted_ns[gaps.after], gaps.start_ns, gaps.end_ns)
    return np.where(linked.has_launch[gaps.after], clamped, gaps.start_ns)
