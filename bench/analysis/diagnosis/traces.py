"""Reduces a traced pass to what a diagnosis keeps, in medians so that no one hole decides."""

import numpy as np

from bench.model.columns import NONE, groups
from bench.model.timeline import Timeline
from bench.model.trials import KernelPair
from bench.trace.linked import Linked
from bench.trace.names import shorten
from bench.trace.ranges import step_calls


def usual_pace_ns(timeline: Timeline, steps: int) -> float:
    """Returns the median time from the end of one iteration's work to the end of the next's."""
    calls = step_calls(Linked(timeline))
    known = calls != NONE
    ends_ns = np.zeros(len(timeline.ranges) // steps, np.int64)
    np.maximum.at(ends_ns, calls[known] // steps, timeline.ops.end_ns[known])
    return float(np.median(np.diff(ends_ns)))


def kernel_pairs(timeline: Timeline, steps: int) -> list[KernelPair]:
    """Returns the gaps between consecutive operations, grouped by the names of the two."""
    ops, linked = timeline.ops, Linked(timeline)
    order = np.argsort(ops.start_ns, kind="stable")
    before, after = order[:-1], order[1:]
    idle_from_ns = np.maximum.accumulate(ops.end_ns[order])[:-1]
    gaps_ns = np.maximum(0, ops.start_ns[after] - idle_from_ns)
    was_queued = linked.has_launch[after] & (linked.submitted_ns[after] <= idle_from_ns)
    iterations = len(timeline.ranges) // steps
    pairs = []
    for (first, second), rows in groups(ops.name[before], ops.name[after]):
        queued = rows[was_queued[rows]]
        queued_ns = float(np.median(gaps_ns[queued])) * len(queued) if len(queued) else 0.0
        pairs.append(
            KernelPair(
                before=shorten(timeline.names[first]),
                after=shorten(timeline.names[second]),
                median_ns=float(np.median(gaps_ns[rows])),
                queued_ns=round(queued_ns / iterations, 1),
            )
        )
    return pairs
