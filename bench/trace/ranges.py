"""Finds the range that a moment or a launch belongs to.

A range is an NVTX range, an operator, a Python function or an OS call. In a traced pass of a bench
run, the ranges are the calls of the steps, in order.
"""

import re

import numpy as np

from bench.model.columns import NONE, Ints, Mask, pick
from bench.model.timeline import HostSpans, RangeKind, Timeline
from bench.trace.intervals import Nest
from bench.trace.linked import Linked, by_thread

NAMED = (RangeKind.ANNOTATION, RangeKind.OPERATOR)  # what reports call a range
WHOLE_STEP = "ProfilerStep"  # the range that PyTorch's profiler puts around each step

_COUNTER = re.compile(r"#\d+$|, (seq|op_id|sizes|input_op_ids) = .*", re.DOTALL)


def range_names(
    linked: Linked, call: Ints, start_ns: Ints, end_ns: Ints, kinds: tuple[RangeKind, ...] = NAMED
) -> Ints:
    """Names the innermost range that covers half of each interval, on the thread of its call."""
    ranges = linked.timeline.ranges
    rows = innermost_rows(linked, ranges, np.isin(ranges.kind, kinds), call, start_ns, end_ns)
    return pick(ranges.name, rows)


def innermost_rows(
    linked: Linked, ranges: HostSpans, chosen: Mask, call: Ints, start_ns: Ints, end_ns: Ints
) -> Ints:
    """Returns the innermost chosen row that covers half of each interval, on its call's thread."""
    found = np.full(len(call), NONE)
    threads = by_thread(ranges, chosen)
    if threads:
        for thread, rows in linked.threads(call).items():
            if (own := threads.get(thread)) is not None:
                nest = Nest(ranges.start_ns[own], ranges.end_ns[own])
                found[rows] = pick(own, nest.innermost(start_ns[rows], end_ns[rows]))
    return found


def ranges_of_calls(linked: Linked, call: Ints, kinds: tuple[RangeKind, ...] = NAMED) -> Ints:
    """Names the innermost range in which each call was made."""
    calls = linked.calls
    return range_names(linked, call, pick(calls.start_ns, call), pick(calls.end_ns, call), kinds)


def family(name: str) -> str:
    """Returns a range's name without the counter that PyTorch adds to each instance."""
    return _COUNTER.sub("", name) or name


def step_calls(linked: Linked) -> Ints:
    """Returns for each op of a traced pass the row of the range that launched it, or NONE."""
    middle_ns = (linked.called_ns + linked.submitted_ns) // 2
    rows = np.searchsorted(linked.timeline.ranges.start_ns, middle_ns, side="right") - 1
    return np.where(linked.has_launch, rows, NONE)


def traced_pace_ns(timeline: Timeline, steps: int) -> float | None:
    """Returns a traced pass's time per iteration, or None if it has fewer than two.

    It is measured from the end of the first iteration's work to the end of the last's.
    """
    calls = step_calls(Linked(timeline))
    first = (calls != NONE) & (calls < steps)
    iterations = len(timeline.ranges) // steps - 1
    if not first.any() or iterations < 1:
        return None
    return int(timeline.ops.end_ns.max() - timeline.ops.end_ns[first].max()) / iterations
