"""What a traced pass says of a case: the kernels behind its call, and the gaps between kernels."""

import numpy as np

from bench.model.case import CONVOLUTIONS
from bench.model.columns import Ints, Mask, groups
from bench.model.summary import TracedKernel, TraceRecord
from bench.model.timeline import Timeline
from bench.trace.analysis import Analysis, analyse
from bench.trace.names import helper_role, shorten
from bench.trace.ranges import step_calls, traced_pace_ns


def trace_findings(
    timeline: Timeline, steps: int, dropped_records: int = 0, gpu_mhz: float | None = None
) -> TraceRecord:
    """From the timeline of a pass whose iterations have that many steps.

    The first iteration only marks the start, so that busy time and gaps add up to `traced_ns`.
    A missing record looks like a gap, so after a loss only the kernels are given.
    """
    analysis = analyse(timeline)
    calls = step_calls(analysis.linked)
    iterations = len(timeline.ranges) // steps - 1
    record = TraceRecord(
        iterations=iterations,
        dropped_records=dropped_records,
        gpu_mhz=gpu_mhz,
        kernels=_kernels(timeline, calls, steps),
    )
    record.traced_ns = None if dropped_records else traced_pace_ns(timeline, steps)
    if record.traced_ns is None:
        return record
    gaps = analysis.gaps
    counted = calls[gaps.after] >= steps
    inside = calls[gaps.before] == calls[gaps.after]
    record.inside_ns = _by_cause(analysis, counted & inside, iterations)
    record.between_ns = _by_cause(analysis, counted & ~inside, iterations)
    record.gap_max_ns = int(gaps.duration_ns[counted].max(initial=0))
    record.traced_ns = round(record.traced_ns, 1)
    return record


def _kernels(timeline: Timeline, calls: Ints, steps: int) -> list[TracedKernel]:
    """The work of one convolution call, in the order of its first launch."""
    is_conv = np.array(
        [timeline.names[code] in CONVOLUTIONS for code in timeline.ranges.name], bool
    )
    is_conv[:steps] = False
    ops = timeline.ops.take(np.isin(calls, np.flatnonzero(is_conv)))
    count = int(is_conv.sum())
    found = sorted(groups(ops.name), key=lambda group: ops.correlation[group[1]].min())
    return [
        TracedKernel(
            name=shorten(timeline.names[code]),
            helper=helper_role(timeline.names[code]),
            launches=round(len(rows) / count, 2),
            time_ns=round(int(ops.duration_ns[rows].sum()) / count, 1),
        )
        for (code,), rows in found
    ]


def _by_cause(analysis: Analysis, chosen: Mask, iterations: int) -> dict[str, float]:
    totals = {cause.value: int(each[chosen].sum()) for cause, each in analysis.causes.items()}
    return {name: round(total / iterations, 1) for name, total in totals.items() if total}
