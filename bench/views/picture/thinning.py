"""Fits long series and timelines into a page without losing what stands out."""

from dataclasses import replace

import numpy as np

from bench.model.columns import NONE, Ints, Mask, median, rows_where, sums
from bench.model.timeline import Spans
from bench.trace.intervals import IntervalSet
from bench.views.picture.scene import LaneKind, Marks, Scene

_MOST_GAPS_KEPT_WHOLE = 150
_KINDS_IN_A_LANE = 3  # a guess, which only shares out the budget
_DEPTH_SHARE = 0.2


def thin_series(values: Ints, most: int) -> Ints:
    """Picks at most that many positions: the farthest from the median, peaks, and a sample."""
    if len(values) <= most:
        return np.arange(len(values))
    third = max(1, most // 3)
    farthest = np.argpartition(-np.abs(values - median(values)), third)[:third]
    # A fixed stride would beat against the sequence's length, and show a period that is not there.
    even = np.random.default_rng(0).integers(len(values), size=third)
    kept: Ints = np.concatenate([farthest, _peaks(values, third), even])
    return np.unique(kept)


def thin_scene(scene: Scene, most: int, spared: Spans | None = None) -> Scene:
    """Reduces a scene to about that many marks, keeping every lane's total time.

    The opening, the longest marks, and the surroundings of the largest gaps and of `spared` stay as
    they are. The rest is merged by kind into stretches that remember how full they were.
    """
    total = sum(len(lane.marks) for lane in scene.lanes)
    for_marks = most * (1 - _DEPTH_SHARE)
    if total <= for_marks and len(scene.depths) <= 2 * most:
        return scene
    ends_ns = scene.gaps.end_ns
    if spared is not None:
        ends_ns = np.concatenate([ends_ns[:1], spared.end_ns, ends_ns[1:]])
    ops = max(4, int(len(scene.marks(LaneKind.WORK)) * for_marks / total / 2))
    windows = _windows(scene, ends_ns, ops)
    even_share = for_marks / len(scene.lanes)
    lanes = []
    for lane in scene.lanes:
        share = max(even_share / 2, for_marks * len(lane.marks) / total)
        lanes.append(replace(lane, marks=_thin_marks(lane.marks, windows, int(share))))
    steps = _thin_depths(scene, windows, int(most * _DEPTH_SHARE))
    return replace(
        scene, lanes=lanes, depth_times_ns=scene.depth_times_ns[steps], depths=scene.depths[steps]
    )


def merged_count(scene: Scene) -> int:
    """Returns how many marks were merged, and so cannot be seen one by one."""
    return sum(int(lane.marks.count[lane.marks.count > 1].sum()) for lane in scene.lanes)


def _peaks(values: Ints, count: int) -> Ints:
    """Returns the position of the largest value in each of about that many stretches."""
    width = -(-len(values) // count)
    padded = np.full(-(-len(values) // width) * width, np.iinfo(np.int64).min)
    padded[: len(values)] = values
    peaks: Ints = padded.reshape(-1, width).argmax(axis=1) + np.arange(0, len(values), width)
    return peaks


def _windows(scene: Scene, gap_ends_ns: Ints, ops: int) -> IntervalSet:
    """Picks stretches with about that many operations: half at the start, half around gaps."""
    work = scene.marks(LaneKind.WORK)
    gaps = min(_MOST_GAPS_KEPT_WHOLE, max(1, ops // 24))
    reach = max(1, ops // 4 // gaps)
    after = np.searchsorted(work.start_ns, gap_ends_ns[:gaps])
    first = np.clip(np.append(0, after - reach), 0, len(work) - 1)
    last = np.clip(np.append(ops // 2, after + reach - 1), 0, len(work) - 1)
    return IntervalSet(work.start_ns[first], work.end_ns[last])


def _thin_marks(marks: Marks, windows: IntervalSet, most: int) -> Marks:
    if len(marks) <= most:
        return marks
    duration_ns = marks.duration_ns
    near = windows.covered_ns(marks.start_ns, marks.end_ns) > 0
    kept = _longest(duration_ns, near, most) | _longest(duration_ns, ~near, max(1, most // 5))
    stretches = max(2, most // 3 // _KINDS_IN_A_LANE)
    thinned = Marks.joined([marks.take(kept), _merged(marks.take(~kept), windows, stretches)])
    return thinned.take(np.argsort(thinned.start_ns, kind="stable"))


def _longest(duration_ns: Ints, among: Mask, count: int) -> Mask:
    rows = rows_where(among)
    if len(rows) <= count:
        return among
    chosen = np.zeros(len(among), bool)
    chosen[rows[np.argpartition(-duration_ns[rows], count)[:count]]] = True
    return chosen


def _merged(marks: Marks, windows: IntervalSet, stretches: int) -> Marks:
    if not len(marks):
        return marks
    # Cutting at each window keeps a merged stretch from spreading over marks that were kept.
    even_ns = marks.start_ns[0] + np.ptp(marks.start_ns) // stretches * np.arange(1, stretches)
    stretch = np.searchsorted(np.sort(np.append(even_ns, windows.start_ns)), marks.start_ns)
    keys = stretch * (marks.kind.max() + 1) + marks.kind
    _, first, member_of, count = np.unique(keys, True, True, True)
    end_ns = marks.end_ns[first]
    np.maximum.at(end_ns, member_of, marks.end_ns)
    return Marks(
        start_ns=marks.start_ns[first],
        end_ns=end_ns,
        kind=marks.kind[first],
        name=np.where(count == 1, marks.name[first], NONE),
        count=count,
        filled_ns=sums(member_of, marks.duration_ns, len(first)),
    )


def _thin_depths(scene: Scene, windows: IntervalSet, most: int) -> Ints:
    """Keeps every step in the windows, and elsewhere each stretch's deepest and shallowest."""
    times_ns, depths = scene.depth_times_ns, scene.depths
    if len(depths) <= most:
        return np.arange(len(depths))
    near = rows_where(windows.covered_ns(times_ns - 1, times_ns + 1) > 0)
    stretches = max(1, most // 4)
    extremes = (_peaks(depths, stretches), _peaks(-depths, stretches), [len(depths) - 1])
    kept: Ints = np.concatenate([near, np.maximum(0, near - 1), *extremes])
    return np.unique(kept)
