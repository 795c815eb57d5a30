"""Where on a trace's timeline a finding or a range is best seen."""

import numpy as np

from bench.model.columns import NONE, Ints, rows_where
from bench.trace.analysis import Analysis
from bench.trace.cause import Cause, Drain
from bench.trace.context import family
from bench.trace.explanation import Kind

Spot = tuple[int, int, int]  # device, start, end

_CAUSES = {
    Kind.PROFILER_OVERHEAD: (Cause.PROFILER,),
    Kind.MISSING_RECORDS: (Cause.UNKNOWN,),
    Kind.FIRST_USE: (Cause.FIRST_USE,),
    Kind.LAUNCH_BLOCKING: (Cause.LAUNCH,),
    Kind.LAUNCH_BOUND: (Cause.LAUNCH,),
    Kind.HOST_WORK: (Cause.HOST_WORK,),
    Kind.SLOW_CALLS: (Cause.OTHER_CALL,),
    Kind.SHORT_KERNELS: (Cause.TURNAROUND,),
    Kind.IN_GRAPH: (Cause.IN_GRAPH,),
    Kind.DEPENDENCY: (Cause.DEPENDENCY,),
    Kind.OTHER_CONTEXT: (Cause.OTHER_CONTEXT,),
    Kind.QUEUED_UNEXPLAINED: (Cause.QUEUED_UNEXPLAINED,),
    Kind.ALLOCATION: (Cause.ALLOCATION,),
    Kind.FREQUENT_SMALL_COPIES: (Cause.COPY,),
    Kind.PAGEABLE_ASYNC_COPY: (Cause.COPY,),
    Kind.BLOCKING_COPY: (Cause.COPY,),
}
_DRAINS = {
    Kind.SYNC_PER_LAUNCH: Drain.SYNC,
    Kind.SYNC_DRAINS_QUEUE: Drain.SYNC,
    Kind.ALLOCATION: Drain.FREE,
    Kind.FREQUENT_SMALL_COPIES: Drain.READBACK,
    Kind.PAGEABLE_ASYNC_COPY: Drain.PAGEABLE_COPY,
}
_OF_PACE = (Kind.LAUNCH_BOUND, Kind.SHORT_KERNELS, Kind.SYNC_PER_LAUNCH)
_GAPS_EITHER_SIDE = 4


def finding_spot(analysis: Analysis, kind: Kind) -> Spot | None:
    """The gap where it costs most or, if it is about a pace, some gaps around a typical one."""
    gaps = analysis.gaps
    if kind is Kind.WARM_UP and analysis.warm_up_end_ns is not None and len(gaps):
        return int(gaps.device[0]), int(gaps.start_ns[0]), analysis.warm_up_end_ns
    cost_ns = analysis.cause_ns(*_CAUSES.get(kind, ()))
    if kind in _DRAINS:
        cost_ns = np.maximum(cost_ns, analysis.drained_ns(_DRAINS[kind]))
    rows = rows_where(cost_ns > 0)
    if not len(rows):
        return None
    if kind not in _OF_PACE:
        return _spanning(analysis, rows[[cost_ns[rows].argmax()]])
    typical = rows[np.argsort(cost_ns[rows], kind="stable")[len(rows) // 2]]
    near = np.clip(typical + np.arange(-_GAPS_EITHER_SIDE, _GAPS_EITHER_SIDE + 1), 0, len(gaps) - 1)
    return _spanning(analysis, near[gaps.device[near] == gaps.device[typical]])


def range_spots(analysis: Analysis, device: int, wanted: list[str | None]) -> list[Spot | None]:
    """For each name, the instance of that range that holds its largest gap."""
    gaps, timeline = analysis.gaps, analysis.timeline
    rows = rows_where(gaps.device == device)
    rows = rows[np.argsort(-gaps.duration_ns[rows], kind="stable")]
    _, firsts = np.unique(analysis.range[rows], return_index=True)
    largest: dict[str | None, int] = {}
    for row in rows[np.sort(firsts)].tolist():
        code = analysis.range[row]
        largest.setdefault(None if code == NONE else family(timeline.names[code]), row)
    return [_instance(analysis, largest[name]) if name in largest else None for name in wanted]


def _instance(analysis: Analysis, row: int) -> Spot:
    ranges = analysis.timeline.ranges
    device, start_ns, end_ns = _spanning(analysis, np.array([row]))
    named = ranges.name == analysis.range[row]
    own = ranges.take(named & (ranges.start_ns < end_ns) & (ranges.end_ns > start_ns))
    return device, int(own.start_ns.min(initial=start_ns)), int(own.end_ns.max(initial=end_ns))


def _spanning(analysis: Analysis, rows: Ints) -> Spot:
    gaps = analysis.gaps
    return int(gaps.device[rows[0]]), int(gaps.start_ns[rows[0]]), int(gaps.end_ns[rows[-1]])
