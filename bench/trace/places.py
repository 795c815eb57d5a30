"""Finds where on a device's timeline a cost, a range or the idle time as a whole is to be seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.model.columns import NONE, Ints, groups, in_parts, rows_where
from bench.trace.analysis import Analysis
from bench.trace.explanation import Place
from bench.trace.gaps import Gaps
from bench.trace.intervals import IntervalSet
from bench.trace.ranges import NAMED, family

_GAPS_EITHER_SIDE = 4
_NOTABLE_SHARE = 0.1  # of a gap


class RangePlace(NamedTuple):
    """A stretch of a timeline, with the ranges that it is about."""

    place: Place
    ranges: Ints  # rows of the timeline's ranges


class Filler(NamedTuple):
    """Ranges of one name that together fill a notable share of a gap."""

    name: str
    ranges: Ints  # rows of the timeline's ranges
    share: float


class TimeSlices(NamedTuple):
    """One device's span cut into equal slices, with how each slice's time was spent."""

    span: Place
    counted_ns: Ints  # the time that lies in the scope, which the next three add up to
    busy_ns: Ints
    late_ns: Ints  # idle, because the host had not yet launched the next operation
    other_idle_ns: Ints

    @property
    def idle_shares(self) -> NDArray[np.float64]:
        """The share of each slice's counted time in which the device was idle."""
        return np.asarray((self.late_ns + self.other_idle_ns) / np.maximum(1, self.counted_ns))


def costliest_gap(gaps: Gaps, cost_ns: Ints) -> Place | None:
    """Returns the gap that holds most of a cost, or None if no gap holds any."""
    if not cost_ns.any():
        return None
    row = int(cost_ns.argmax())
    return _spanning(gaps, row, row)


def typical_gaps(gaps: Gaps, cost_ns: Ints) -> Place | None:
    """Returns a few gaps around one that holds the median cost, or None if no gap holds any."""
    rows = rows_where(cost_ns > 0)
    if not len(rows):
        return None
    typical = rows[np.argsort(cost_ns[rows], kind="stable")[len(rows) // 2]]
    near = np.clip(typical + np.arange(-_GAPS_EITHER_SIDE, _GAPS_EITHER_SIDE + 1), 0, len(gaps) - 1)
    near = near[gaps.device[near] == gaps.device[typical]]
    return _spanning(gaps, near[0], near[-1])


def call_place(analysis: Analysis, op: int) -> Place:
    """Returns the time that the host spent in the call that launched an operation."""
    linked = analysis.linked
    call = linked.launch[op]
    start_ns, end_ns = linked.calls.start_ns[call], linked.calls.end_ns[call]
    return Place(int(linked.ops.device[op]), int(start_ns), int(end_ns))


def gap_row(analysis: Analysis, device: int, start_ns: int) -> int:
    """Returns the row of the gap that starts at this time."""
    gaps = analysis.gaps
    first, last = np.searchsorted(gaps.device, [device, device + 1])
    return int(first + np.searchsorted(gaps.start_ns[first:last], start_ns))


def gap_place(analysis: Analysis, row: int) -> RangePlace:
    """Returns a gap, with the instance of its range if the two overlap."""
    gap, rows = _spanning(analysis.gaps, row, row), _instance_rows(analysis, row)
    return RangePlace(gap, rows[analysis.timeline.ranges.end_ns[rows] > gap.start_ns])


def gap_fillers(analysis: Analysis, row: int) -> list[Filler]:
    """Returns the short ranges that fill a gap which no one range covers, largest share first."""
    if analysis.range[row] != NONE or not _mostly_late(analysis, row):
        return []
    timeline, gap = analysis.timeline, _spanning(analysis.gaps, row, row)
    rows = _ranges_during(analysis, row, gap.start_ns, gap.end_ns)
    ends_ns = timeline.ranges.end_ns[rows]
    outermost = ends_ns > np.maximum.accumulate(np.append(gap.start_ns, ends_ns))[:-1]
    rows = rows[outermost]
    by_family: dict[str, list[Ints]] = {}
    for (code,), own in groups(timeline.ranges.name[rows]):
        by_family.setdefault(family(timeline.names[code]), []).append(rows[own])
    fillers = []
    for name, parts in by_family.items():
        own = np.concatenate(parts)
        times = IntervalSet(timeline.ranges.start_ns[own], timeline.ranges.end_ns[own])
        [covered_ns] = times.covered_ns(np.array([gap.start_ns]), np.array([gap.end_ns]))
        fillers.append(Filler(name, own, int(covered_ns) / (gap.end_ns - gap.start_ns)))
    notable = (each for each in fillers if each.share >= _NOTABLE_SHARE)
    return sorted(notable, key=lambda each: -each.share)


def range_places(
    analysis: Analysis, device: int, names: Sequence[str | None]
) -> list[RangePlace | None]:
    """Returns, for each name, the instance of that range that its largest gap belongs to."""
    gaps, timeline = analysis.gaps, analysis.timeline
    rows = rows_where(gaps.device == device)
    rows = rows[np.argsort(-gaps.duration_ns[rows], kind="stable")]
    _, firsts = np.unique(analysis.range[rows], return_index=True)
    largest: dict[str | None, int] = {}
    for row in rows[np.sort(firsts)].tolist():
        code = analysis.range[row]
        largest.setdefault(None if code == NONE else family(timeline.names[code]), row)
    return [_instance(analysis, largest[name]) if name in largest else None for name in names]


def time_slices(analysis: Analysis, device: int, count: int) -> TimeSlices:
    """Cuts a device's span into `count` equal slices, and sums up each."""
    window, gaps = analysis.windows[device], analysis.gaps
    span = Place(device, int(window.start_ns[0]), int(window.end_ns[-1]))
    offsets_ns = np.linspace(0, span.end_ns - span.start_ns, count + 1).astype(np.int64)
    edges_ns = span.start_ns + offsets_ns

    def covered_ns(times: IntervalSet) -> Ints:
        return times.covered_ns(edges_ns[:-1], edges_ns[1:])

    idle_ns, late_ns = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for rows in in_parts(rows_where(gaps.device == device)):
        starts_ns = gaps.start_ns[rows]
        idle_ns += covered_ns(IntervalSet(starts_ns, gaps.end_ns[rows]))
        late_ns += covered_ns(IntervalSet(starts_ns, starts_ns + analysis.late_ns[rows]))
    counted_ns = covered_ns(window)
    return TimeSlices(span, counted_ns, counted_ns - idle_ns, late_ns, idle_ns - late_ns)


def _instance(analysis: Analysis, row: int) -> RangePlace:
    """Returns the instance of a gap's range, widened to take in the gap if the two overlap.

    Behind a deep queue, a gap comes long after the range that launched the work which ends it.
    """
    gap, rows = _spanning(analysis.gaps, row, row), _instance_rows(analysis, row)
    own = analysis.timeline.ranges.take(rows)
    if len(own) and own.end_ns[0] <= gap.start_ns:
        return RangePlace(Place(gap.device, int(own.start_ns[0]), int(own.end_ns[0])), rows)
    start_ns, end_ns = own.start_ns.min(initial=gap.start_ns), own.end_ns.max(initial=gap.end_ns)
    return RangePlace(Place(gap.device, int(start_ns), int(end_ns)), rows)


def _instance_rows(analysis: Analysis, row: int) -> Ints:
    """Returns the row of the range instance that a gap belongs to, or no row if there is none."""
    if analysis.range[row] == NONE:
        return np.empty(0, np.int64)
    gap = _spanning(analysis.gaps, row, row)
    # A gap belongs to where its thread was while it was late, or else to where it made the launch.
    calls, launch = analysis.linked.calls, analysis.launch_after(row)
    start_ns, end_ns = gap.start_ns, gap.start_ns + int(analysis.late_ns[row])
    if not _mostly_late(analysis, row):
        start_ns, end_ns = calls.start_ns[launch], calls.end_ns[launch]
    middle_ns = start_ns + (end_ns - start_ns) // 2
    rows = _ranges_during(analysis, row, middle_ns - 1, middle_ns + 1)
    ranges = analysis.timeline.ranges.take(rows)
    shared_ns = np.minimum(ranges.end_ns, end_ns) - np.maximum(ranges.start_ns, start_ns)
    fits = (ranges.name == analysis.range[row]) & (2 * shared_ns >= end_ns - start_ns)
    innermost: Ints = rows[fits][-1:]
    return innermost


def _mostly_late(analysis: Analysis, row: int) -> bool:
    gaps = analysis.gaps
    return bool(2 * analysis.late_ns[row] >= gaps.end_ns[row] - gaps.start_ns[row])


def _ranges_during(analysis: Analysis, row: int, start_ns: int, end_ns: int) -> Ints:
    """Returns the ranges of a gap's launching thread that overlap a time, outer before inner."""
    ranges, calls, launch = (
        analysis.timeline.ranges,
        analysis.linked.calls,
        analysis.launch_after(row),
    )
    rows = rows_where((ranges.start_ns < end_ns) & (ranges.end_ns > start_ns))
    near = ranges.take(rows)
    own = (near.process == calls.process[launch]) & (near.thread == calls.thread[launch])
    rows = rows[own & np.isin(near.kind, NAMED)]
    ordered: Ints = rows[np.lexsort((-ranges.end_ns[rows], ranges.start_ns[rows]))]
    return ordered


def _spanning(gaps: Gaps, first: int, last: int) -> Place:
    return Place(int(gaps.device[first]), int(gaps.start_ns[first]), int(gaps.end_ns[last]))
