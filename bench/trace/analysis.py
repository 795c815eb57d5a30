"""Finds every gap and its causes, as the columns from which findings and pictures are made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.model.columns import NONE, Ints, Mask, SparseColumns, narrowed, pick, rows_where
from bench.model.timeline import Timeline
from bench.trace.causes import host_causes, remainder_causes, turned_ns
from bench.trace.drains import DRAINS, Credits, credit_drains
from bench.trace.explanation import Drain, GapCause
from bench.trace.gaps import Floor, Gaps, find_floor, find_gaps, split_ns
from bench.trace.intervals import IntervalSet
from bench.trace.linked import Linked, Skew, find_skew
from bench.trace.ranges import NAMED, range_names
from bench.trace.scope import Scope, windows
from bench.trace.warm_up import inferred_loads, warm_up_end_ns

EVERYTHING = Scope()


@dataclass(frozen=True, eq=False)
class Analysis:
    """A timeline's gaps and their causes. A column has a row for each gap, unless noted."""

    linked: Linked
    scope: Scope
    windows: Mapping[int, IntervalSet]  # by device: the time that counts
    gaps: Gaps  # cut to the windows
    late_ns: Ints  # the first part of the gap, before the next op's launch returned
    causes: Mapping[GapCause, Ints]  # those that occur; they add up to each gap exactly
    inferred_ns: Ints  # the part of `first_use` that no record confirms
    inferred_loads: Mask  # for each call, whether it is the source of such time
    credits: Credits
    floor: Floor
    skew: Skew | None
    warm_up_end_ns: int | None

    @property
    def timeline(self) -> Timeline:
        """Returns the timeline that was analysed."""
        return self.linked.timeline

    def cause_ns(self, *causes: GapCause) -> Ints:
        """Returns the time that these causes take in each gap."""
        parts = (self.causes[cause] for cause in causes if cause in self.causes)
        return sum(parts, np.zeros_like(self.late_ns))  # No sum of causes exceeds its gap.

    def drained_ns(self, drain: Drain) -> Ints:
        """Returns the time in each gap that is credited to waiting calls of this kind."""
        return np.where(self.credits.kind == DRAINS.index(drain), self.credits.time_ns, 0)

    def launch_after(self, gap: int) -> int:
        """Returns the call that launched the op after a gap, or NONE."""
        return int(self.linked.launch[self.gaps.after[gap]])

    @cached_property
    def range(self) -> Ints:
        """Returns the name code of the range that each gap belongs to, or NONE.

        That is where the launching thread was while it was late, or else where it made the launch.
        """
        gaps, linked = self.gaps, self.linked
        if not np.isin(self.timeline.ranges.kind, NAMED).any():
            return np.broadcast_to(NONE, len(gaps))
        late = 2 * self.late_ns >= gaps.duration_ns
        launch = linked.launch[gaps.after]
        start_ns = np.where(late, gaps.start_ns, pick(linked.calls.start_ns, launch))
        end_ns = np.where(late, gaps.start_ns + self.late_ns, pick(linked.calls.end_ns, launch))
        return narrowed(range_names(linked, launch, start_ns, end_ns))

    @cached_property
    def counted(self) -> Mask:
        """Tells for each op whether any of it lies in the windows."""
        ops = self.linked.ops
        if self.scope == EVERYTHING:
            return np.ones(len(ops), bool)
        found = np.zeros(len(ops), bool)
        for device, window in self.windows.items():
            rows = rows_where(ops.device == device)
            start_ns = ops.start_ns[rows]
            end_ns = np.maximum(ops.end_ns[rows], start_ns + 1)  # some last 0 ns
            found[rows] = window.overlaps(start_ns, end_ns)
        return found


def analyse(timeline: Timeline, scope: Scope = EVERYTHING) -> Analysis:
    """Finds a timeline's gaps and gives each its causes.

    Gaps are judged whole and then cut to the scope, so that narrowing changes no verdict.
    """
    linked = Linked(timeline)
    whole = find_gaps(linked)
    floor = find_floor(linked, whole)
    loads = inferred_loads(linked, whole)
    warm_ns = warm_up_end_ns(linked, loads)
    counted = windows(linked, scope, warm_ns)

    # Every part of a gap is as narrow as the gaps' lengths are.
    part_type = narrowed(whole.duration_ns).dtype
    late_ns = (split_ns(linked, whole) - whole.start_ns).astype(part_type)
    credited = credit_drains(linked, whole, late_ns)
    skew = find_skew(linked)
    remainders = remainder_causes(linked, whole, late_ns)
    # These are the lengths of three first parts of each gap.
    firsts_ns = [late_ns, turned_ns(whole, late_ns, floor), credited.time_ns]
    gaps = whole
    if scope != EVERYTHING or len(timeline.recorded):
        rows, gaps = _cut(whole, counted)
        credited = credited.take(rows)
        remainders = {cause: fits[rows] for cause, fits in remainders.items()}
        cut_ns = gaps.start_ns - whole.start_ns[rows]
        firsts_ns = [np.clip(each[rows] - cut_ns, 0, gaps.duration_ns) for each in firsts_ns]
    late_ns, turned_after_ns, credited_ns = firsts_ns

    known, length_ns = linked.has_launch[gaps.after], gaps.duration_ns.astype(part_type)
    causes, inferred_ns = host_causes(linked, gaps, late_ns, loads)
    causes[GapCause.TURNAROUND] = (turned_after_ns - late_ns) * known
    for cause, fits in remainders.items():
        if fits.any():
            causes[cause] = (length_ns - turned_after_ns) * fits
    if not known.all():
        causes[GapCause.UNKNOWN] = np.where(known, causes.get(GapCause.UNKNOWN, 0), length_ns)
    return Analysis(
        linked=linked,
        scope=scope,
        windows=counted,
        gaps=gaps,
        late_ns=late_ns,
        causes=SparseColumns(
            (cause, causes[cause]) for cause in GapCause if cause in causes and causes[cause].any()
        ),
        inferred_ns=inferred_ns,
        inferred_loads=loads,
        credits=replace(credited, time_ns=credited_ns),
        floor=floor,
        skew=skew,
        warm_up_end_ns=warm_ns,
    )


def _cut(whole: Gaps, counted: Mapping[int, IntervalSet]) -> tuple[Ints, Gaps]:
    """Cuts gaps to the windows. Returns the gap that each piece came from, and the pieces."""
    sources: list[Ints] = [np.empty(0, np.int64)]
    parts = []
    for device, window in counted.items():
        rows = rows_where(whole.device == device)
        own, start_ns, end_ns = window.pieces(whole.start_ns[rows], whole.end_ns[rows])
        sources.append(rows[own])
        parts.append(replace(whole.take(rows[own]), start_ns=start_ns, end_ns=end_ns))
    return np.concatenate(sources), Gaps.joined(parts)
