"""Finds every gap and its causes, as the columns from which findings and pictures are made."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.model.columns import NONE, Ints, Mask, pick, rows_where
from bench.model.timeline import Timeline
from bench.trace.causes import host_causes, remainder_causes, turned_ns
from bench.trace.drains import DRAINS, Credits, credit_drains
from bench.trace.explanation import Drain, GapCause
from bench.trace.gaps import Floor, Gaps, find_floor, find_gaps, split_ns
from bench.trace.intervals import IntervalSet
from bench.trace.linked import Linked, Skew, find_skew
from bench.trace.ranges import range_names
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
        return sum(parts, np.zeros(len(self.gaps), np.int64))

    def drained_ns(self, drain: Drain) -> Ints:
        """Returns the time in each gap that is credited to waiting calls of this kind."""
        return np.where(self.credits.kind == DRAINS.index(drain), self.credits.time_ns, 0)

    @cached_property
    def launch(self) -> Ints:
        """Returns the call that launched the op after each gap, or NONE."""
        return self.linked.launch[self.gaps.after]

    @cached_property
    def range(self) -> Ints:
        """Returns the name code of the range that each gap belongs to, or NONE.

        That is where the launching thread was while it was late, or else where it made the launch.
        """
        gaps, linked = self.gaps, self.linked
        if not len(self.timeline.ranges):
            return np.full(len(gaps), NONE)
        late = 2 * self.late_ns >= gaps.duration_ns
        start_ns = np.where(late, gaps.start_ns, pick(linked.calls.start_ns, self.launch))
        end_ns = np.where(
            late, gaps.start_ns + self.late_ns, pick(linked.calls.end_ns, self.launch)
        )
        return range_names(linked, self.launch, start_ns, end_ns)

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

    splits_ns = split_ns(linked, whole)
    credited = credit_drains(linked, whole, splits_ns)
    remainders = remainder_causes(linked, whole, splits_ns)
    moments_ns = [splits_ns, turned_ns(whole, splits_ns, floor), whole.start_ns + credited.time_ns]
    gaps = whole
    if scope != EVERYTHING or len(timeline.recorded):
        rows, gaps = _cut(whole, counted)
        credited = credited.take(rows)
        remainders = {cause: fits[rows] for cause, fits in remainders.items()}
        moments_ns = [np.clip(each[rows], gaps.start_ns, gaps.end_ns) for each in moments_ns]
    splits_ns, turns_ns, credited_ns = moments_ns

    known = linked.has_launch[gaps.after]
    launch = linked.launch[gaps.after]
    causes, inferred_ns = host_causes(linked, launch, gaps.start_ns, splits_ns, loads)
    causes[GapCause.TURNAROUND] = np.where(known, turns_ns - splits_ns, 0)
    for cause, fits in remainders.items():
        if fits.any():
            causes[cause] = np.where(fits, gaps.end_ns - turns_ns, 0)
    if not known.all():
        causes[GapCause.UNKNOWN] = np.where(
            known, causes.get(GapCause.UNKNOWN, 0), gaps.duration_ns
        )
    return Analysis(
        linked=linked,
        scope=scope,
        windows=counted,
        gaps=gaps,
        late_ns=splits_ns - gaps.start_ns,
        causes={
            cause: causes[cause] for cause in GapCause if cause in causes and causes[cause].any()
        },
        inferred_ns=inferred_ns,
        inferred_loads=loads,
        credits=replace(credited, time_ns=credited_ns - gaps.start_ns),
        floor=floor,
        skew=find_skew(linked),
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
