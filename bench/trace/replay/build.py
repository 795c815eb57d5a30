"""Turns a stretch of a trace into a graph, and measures the trace's constants."""

import numpy as np

from bench.model.columns import NONE, Ints, Mask, median, pick, rows_where
from bench.model.timeline import Spans
from bench.trace.api import CallKind
from bench.trace.replay.graph import Constants, GpuOps, HostCalls, ReplayGraph
from bench.trace.replay.stretch import ReplayedStretch
from bench.trace.replay.threads import HostOrder
from bench.trace.replay.waits import (
    Pairs,
    edges_of,
    stream_waits,
    synchronised_ops,
)

ASSUMED_QUEUE_DEPTH = 1024
LONGEST_DELAY_NS = 200_000  # No launch takes longer to arrive, nor a thread to wake.

_SLOW_LAUNCH_FACTOR = 3
_NEARLY_FULL = 0.8  # of the deepest queue that was seen
_LEAST_DEPTH = 32
_LEAST_HELD_LAUNCHES = 10


def build_graph(stretch: ReplayedStretch, order: HostOrder, blocking: Mask) -> ReplayGraph:
    """Returns the graph of the recorded program. `blocking` picks the ops that blocked a call."""
    linked, inside = stretch.linked, order.inside
    launch_ns = _usual_launch_ns(stretch, blocking)
    latency_ns = _latency_ns(stretch, blocking)
    depth, held = _full_queue(stretch, launch_ns, blocking)

    between_streams = stream_waits(stretch, latency_ns)
    before_copies = [(rows_where(blocking), stretch.previous[blocking])]
    before_copies += [(op[blocking[op]], other[blocking[op]]) for op, other in between_streams]
    awaited = synchronised_ops(stretch)
    awaited += [(linked.launch[op], other) for op, other in before_copies]

    # A call's time is split into its own work before it waits, the wait, and its own work after.
    lead_ns = inside.duration_ns
    shortened = held | linked.launches(blocking)
    lead_ns[shortened] = np.minimum(lead_ns[shortened], launch_ns)
    lead_ns[linked.calls_of(CallKind.SYNC, CallKind.FREE)] = 0
    resumed_ns = _resumed_ns(stretch, Spans(inside.start_ns + lead_ns, inside.end_ns), awaited)
    tail_ns = np.where(held, 0, inside.end_ns - resumed_ns)
    woken = linked.calls_of(CallKind.SYNC) & (resumed_ns > inside.start_ns)
    wake_ns = _usual_delay_ns(tail_ns[woken])
    tail_ns[woken] = wake_ns

    floor_ns = stretch.analysis.floor.time_ns
    stream = np.zeros(len(linked.ops), np.int64)
    for number, rows in enumerate(stretch.streams.values()):
        stream[rows] = number
    return ReplayGraph(
        calls=HostCalls(
            thread=order.thread,
            follows=order.follows,
            work_ns=order.work.duration_ns,
            lead_ns=lead_ns,
            tail_ns=tail_ns,
            takes_slot=linked.launches(linked.has_launch),
            awaits=edges_of(*awaited),
        ),
        ops=GpuOps(
            call=stretch.submitter,
            stream=stream,
            duration_ns=linked.ops.duration_ns,
            floor_ns=np.full(len(stream), floor_ns),
            dropped=np.zeros(len(stream), bool),
            awaits=edges_of(*between_streams),
        ),
        constants=Constants(launch_ns, latency_ns, wake_ns, floor_ns, depth),
        threads_begin_ns=_threads_begin_ns(stretch, order),
        streams_free_ns=_streams_free_ns(stretch, floor_ns),
    )


def _usual_launch_ns(stretch: ReplayedStretch, blocking: Mask) -> int:
    """Returns the median length of a launch call that had no queue to wait for."""
    linked = stretch.linked
    took_ns = linked.submitted_ns - linked.called_ns
    shallow = _pending(stretch) < _LEAST_DEPTH
    for chosen in (~blocking & shallow, ~blocking):
        if (launched := chosen & linked.has_launch).any():
            return median(took_ns[launched])
    return median((linked.ops.start_ns - linked.called_ns)[blocking].clip(0))


def _latency_ns(stretch: ReplayedStretch, blocking: Mask) -> int:
    """Returns the median time from a launch's return to its start, where its stream was free."""
    linked = stretch.linked
    free = linked.has_launch & ~blocking & (stretch.stream_free_ns <= linked.called_ns)
    return _usual_delay_ns((linked.ops.start_ns - linked.submitted_ns)[free])


def _usual_delay_ns(delays_ns: Ints) -> int:
    """Returns the median of the plausible delays, so that one stall among few is no constant."""
    return median(delays_ns[delays_ns <= LONGEST_DELAY_NS])


def _pending(stretch: ReplayedStretch) -> Ints:
    """Counts for each op the earlier ones of its stream that were unfinished at its launch."""
    linked = stretch.linked
    pending = np.zeros(len(linked.ops), np.int64)
    for rows in stretch.streams.values():
        ends_ns = np.maximum.accumulate(linked.ops.end_ns[rows])
        pending[rows] = np.arange(len(rows)) - np.searchsorted(ends_ns, linked.called_ns[rows])
    return np.where(linked.has_launch, pending.clip(0), 0)


def _full_queue(stretch: ReplayedStretch, launch_ns: int, blocking: Mask) -> tuple[int, Mask]:
    """Returns the depth of the queue, and the launch calls that waited for room in it.

    A full queue shows as many slow launches at about the greatest depth that was reached.
    """
    linked = stretch.linked
    pending = _pending(stretch)
    deepest = int(pending.max())
    full = (pending >= max(_LEAST_DEPTH, _NEARLY_FULL * deepest)) & ~blocking
    slow = full & (linked.submitted_ns - linked.called_ns > _SLOW_LAUNCH_FACTOR * launch_ns)
    if np.count_nonzero(slow) < _LEAST_HELD_LAUNCHES:
        return max(ASSUMED_QUEUE_DEPTH, deepest + 1), np.zeros(len(linked.calls), bool)
    return deepest, linked.launches(full)


def _resumed_ns(stretch: ReplayedStretch, waiting: Spans, awaited: list[Pairs]) -> Ints:
    """Returns the moment in each call at which all that it awaited was over."""
    resumed_ns = waiting.start_ns.copy()
    for calls, ops in awaited:
        known = ops != NONE
        np.maximum.at(resumed_ns, calls[known], pick(stretch.linked.ops.end_ns, ops[known]))
    return np.minimum(resumed_ns, waiting.end_ns)


def _threads_begin_ns(stretch: ReplayedStretch, order: HostOrder) -> list[int]:
    """Returns when each thread makes its first call. One that is handed over to is free at once."""
    firsts = np.unique(order.thread, return_index=True)[1]
    starts_ns = order.inside.start_ns - stretch.origin_ns
    begins_ns = np.where(order.follows[firsts] == NONE, starts_ns[firsts], starts_ns.min())
    return [int(each) for each in begins_ns]


def _streams_free_ns(stretch: ReplayedStretch, floor_ns: int) -> list[int]:
    """Returns when each stream can first run something.

    A stream whose first launch was not recorded comes into the replay where its first op did.
    """
    firsts = np.array([rows[0] for rows in stretch.streams.values()])
    free_ns = np.where(
        stretch.submitter[firsts] == NONE,
        stretch.linked.ops.start_ns[firsts] - floor_ns,
        stretch.stream_free_ns[firsts],
    )
    return [int(each) - stretch.origin_ns for each in free_ns]
