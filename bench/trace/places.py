"""Finds where on a device's timeline a cost, a range or the idle time as a whole is to be seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.model.columns import NONE, Ints, rows_where
from bench.trace.analysis import Analysis
from bench.trace.explanation import Place
from bench.trace.gaps import Gaps
from bench.trace.intervals import IntervalSet
from bench.trace.ranges import family

_GAPS_EITHER_SIDE = 4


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


def range_places(
    analysis: Analysis, device: int, names: Sequence[str | None]
) -> list[Place | None]:
    """Returns, for each name, the instance of that range that holds its largest gap."""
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
    window, rows = analysis.windows[device], rows_where(analysis.gaps.device == device)
    span = Place(device, int(window.start_ns[0]), int(window.end_ns[-1]))
    offsets_ns = np.linspace(0, span.end_ns - span.start_ns, count + 1).astype(np.int64)
    edges_ns = span.start_ns + offsets_ns

    def covered_ns(times: IntervalSet) -> Ints:
        return times.covered_ns(edges_ns[:-1], edges_ns[1:])

    starts_ns = analysis.gaps.start_ns[rows]
    idle_ns = covered_ns(IntervalSet(starts_ns, analysis.gaps.end_ns[rows]))
    late_ns = covered_ns(IntervalSet(starts_ns, starts_ns + analysis.late_ns[rows]))
    counted_ns = covered_ns(window)
    return TimeSlices(span, counted_ns, counted_ns - idle_ns, late_ns, idle_ns - late_ns)


def _instance(analysis: Analysis, row: int) -> Place:
    """Returns a gap, widened to the instance of its range that overlaps it."""
    ranges, gap = analysis.timeline.ranges, _spanning(analysis.gaps, row, row)
    named = ranges.name == analysis.range[row]
    own = ranges.take(named & (ranges.start_ns < gap.end_ns) & (ranges.end_ns > gap.start_ns))
    start_ns, end_ns = own.start_ns.min(initial=gap.start_ns), own.end_ns.max(initial=gap.end_ns)
    return Place(gap.device, int(start_ns), int(end_ns))


def _spanning(gaps: Gaps, first: int, last: int) -> Place:
    return Place(int(gaps.device[first]), int(gaps.start_ns[first]), int(gaps.end_ns[last]))
