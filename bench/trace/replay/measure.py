"""Reads a device's span, step and limit off a replay."""

from dataclasses import dataclass

import numpy as np

from bench.model.columns import Ints, rows_where
from bench.model.timeline import Spans
from bench.trace.causes import TURNAROUND_FLOORS
from bench.trace.explanation import Limit
from bench.trace.intervals import IntervalSet
from bench.trace.replay.graph import ReplayGraph
from bench.trace.replay.recording import Recording

GPU_LIMIT_SHARE = 0.1  # The GPU is the limit where it waits for less of the time than this.


@dataclass(frozen=True)
class ReplayReading:
    """One device's figures in one replay."""

    span_ns: float
    steps_ns: float  # of all the whole steps in the stretch together, or 0 with none
    limit: Limit


class Ruler:
    """Finds one device's counted time and its steps in any replay of a recording.

    A recorded moment lies in a replay where all the starts and ends before it have happened.
    """

    def __init__(self, recording: Recording, device: int) -> None:
        ops, origin_ns = recording.linked.ops, recording.stretch.origin_ns
        self.rows = rows_where(ops.device == device)
        moments_ns = np.concatenate([ops.start_ns[self.rows], ops.end_ns[self.rows]]) - origin_ns
        self._order = np.argsort(moments_ns, kind="stable")
        self._moments_ns = moments_ns[self._order]
        window = recording.analysis.windows[device]
        first_ns, last_ns = self._moments_ns[[0]], self._moments_ns[[-1]]
        _, starts_ns, ends_ns = window.pieces(first_ns + origin_ns, last_ns + origin_ns)
        self._window = Spans(starts_ns - origin_ns, ends_ns - origin_ns)
        steps = recording.steps.get(device)
        ends = recording.step_ends(steps) if steps else self.rows[:0]
        self._step_ends_ns = ops.end_ns[ends] - origin_ns

    @property
    def recorded_ns(self) -> int:
        """The counted time of the stretch, as it was recorded."""
        return int(self._window.duration_ns.sum())

    def read(self, graph: ReplayGraph, times: Spans) -> ReplayReading:
        """Returns the figures of the replay of a graph."""
        own, kept = times.take(self.rows), ~graph.ops.dropped[self.rows]
        if not kept.any():
            return ReplayReading(0, 0, Limit.HOST)
        first_ns = own.start_ns[kept].min()
        moments_ns = np.where(np.tile(kept, 2), np.append(own.start_ns, own.end_ns), first_ns)
        moments_ns = np.maximum.accumulate(moments_ns[self._order])
        moments_ns[0] = first_ns

        def replayed_ns(recorded_ns: Ints) -> Ints:
            between_ns = np.interp(recorded_ns, self._moments_ns, moments_ns)
            return np.asarray(np.rint(between_ns), np.int64)

        window = IntervalSet(replayed_ns(self._window.start_ns), replayed_ns(self._window.end_ns))
        steps_ns = np.diff(replayed_ns(self._step_ends_ns)).sum()
        # The GPU's own turnaround between queued ops is not a wait for the host.
        turnaround_ns = TURNAROUND_FLOORS * graph.constants.floor_ns // 2
        fed = IntervalSet(own.start_ns[kept], own.end_ns[kept] + turnaround_ns)
        waiting_ns = window.total_ns - fed.covered_ns(window.start_ns, window.end_ns).sum()
        limit = Limit.GPU if waiting_ns <= GPU_LIMIT_SHARE * window.total_ns else Limit.HOST
        return ReplayReading(window.total_ns, float(steps_ns), limit)
