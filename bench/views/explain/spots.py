"""Where on a trace's timeline a finding or a range is best seen."""

import numpy as np

from bench.model.columns import NONE, Ints, rows_where
from bench.trace.analysis import Analysis
from bench.trace.explanation import Drain, FindingKind, GapCause
from bench.trace.ranges import family

Spot = tuple[int, int, int]  # device, start, end

_CAUSES = {
    FindingKind.PROFILER_OVERHEAD: (GapCause.PROFILER,),
    FindingKind.MISSING_RECORDS: (GapCause.UNKNOWN,),
    FindingKind.FIRST_USE: (GapCause.FIRST_USE,),
    FindingKind.LAUNCH_BLOCKING: (GapCause.LAUNCH,),
    FindingKind.LAUNCH_BOUND: (GapCause.LAUNCH,),
    FindingKind.HOST_WORK: (GapCause.HOST_WORK,),
    FindingKind.SLOW_CALLS: (GapCause.OTHER_CALL,),
    FindingKind.SHORT_KERNELS: (GapCause.TURNAROUND,),
    FindingKind.IN_GRAPH: (GapCause.IN_GRAPH,),
    FindingKind.DEPENDENCY: (GapCause.DEPENDENCY,),
    FindingKind.OTHER_CONTEXT: (GapCause.OTHER_CONTEXT,),
    FindingKind.QUEUED_UNEXPLAINED: (GapCause.QUEUED_UNEXPLAINED,),
    FindingKind.ALLOCATION: (GapCause.ALLOCATION,),
    FindingKind.FREQUENT_SMALL_COPIES: (GapCause.COPY,),
    FindingKind.PAGEABLE_ASYNC_COPY: (GapCause.COPY,),
    FindingKind.BLOCKING_COPY: (GapCause.COPY,),
}
_DRAINS = {
    FindingKind.SYNC_PER_LAUNCH: Drain.SYNC,
    FindingKind.SYNC_DRAINS_QUEUE: Drain.SYNC,
    FindingKind.ALLOCATION: Drain.FREE,
    FindingKind.FREQUENT_SMALL_COPIES: Drain.READBACK,
    FindingKind.PAGEABLE_ASYNC_COPY: Drain.PAGEABLE_COPY,
}
_OF_PACE = (FindingKind.LAUNCH_BOUND, FindingKind.SHORT_KERNELS, FindingKind.SYNC_PER_LAUNCH)
_GAPS_EITHER_SIDE = 4


def finding_spot(analysis: Analysis, kind: FindingKind) -> Spot | None:
    """The gap where it costs most or, if it is about a pace, some gaps around a typical one."""
    gaps = analysis.gaps
    if kind is FindingKind.WARM_UP and analysis.warm_up_end_ns is not None and len(gaps):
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
