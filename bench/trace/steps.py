"""A traced pass, seen as calls of steps. Its ranges are those calls, in order."""

import numpy as np

from bench.model.columns import NONE, Ints
from bench.model.timeline import Timeline
from bench.trace.linked import Linked


def step_calls(linked: Linked) -> Ints:
    """For each op, the row of the range that launched it, or NONE."""
    middle_ns = (linked.called_ns + linked.submitted_ns) // 2
    rows = np.searchsorted(linked.timeline.ranges.start_ns, middle_ns, side="right") - 1
    return np.where(linked.has_launch, rows, NONE)


def traced_pace_ns(timeline: Timeline, steps: int) -> float | None:
    """Time per iteration, from the end of the first iteration's work to the end of the last's."""
    calls = step_calls(Linked(timeline))
    first = (calls != NONE) & (calls < steps)
    iterations = len(timeline.ranges) // steps - 1
    if not first.any() or iterations < 1:
        return None
    return int(timeline.ops.end_ns.max() - timeline.ops.end_ns[first].max()) / iterations
