"""Gives causes to the two parts of a gap.

Until the next operation's launch returns, the cause is whatever the launching thread was doing.
After that, it is whatever kept the queued operation from starting.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bench.model.columns import NONE, Ints, Mask, SparseColumns, groups, in_parts, pick, rows_where
from bench.model.timeline import HostSpans, OpKind
from bench.trace.api import CallKind, OverheadKind, overhead_kind
from bench.trace.explanation import GapCause
from bench.trace.gaps import Floor, Gaps
from bench.trace.intervals import IntervalSet
from bench.trace.linked import Linked, Thread, by_thread, classify

_NO_ROWS = np.empty(0, np.int64)
TURNAROUND_NS = 10_000
TURNAROUND_FLOORS = 3
_NEVER = np.iinfo(np.int64).min


class _Layer(NamedTuple):
    """A set of records that give their cause to every instant that no earlier layer took."""

    cause: GapCause
    table: HostSpans
    chosen: Mask
    inferred: bool = False


def host_causes(
    linked: Linked, gaps: Gaps, late_ns: Ints, inferred_loads: Mask
) -> tuple[SparseColumns[GapCause], Ints]:
    """Splits the late part of each gap by what the thread of the next launch call did.

    Returns the time of each cause, and the part of `first_use` that is inferred.
    """
    late = rows_where(late_ns > 0)
    # These have a row for each late gap only.
    causes: dict[GapCause, Ints] = defaultdict(lambda: np.zeros(len(late), late_ns.dtype))
    inferred_ns = np.zeros(len(late), late_ns.dtype)
    waiting = IntervalSet(gaps.start_ns[late], gaps.start_ns[late] + late_ns[late])
    layers = [
        (layer, by_thread(layer.table, _overlapping(layer, waiting)))
        for layer in _layers(linked, inferred_loads)
    ]
    outside = GapCause.UNKNOWN if linked.timeline.source.launch_calls_only else GapCause.HOST_WORK

    for thread, group in linked.threads(linked.launch[gaps.after[late]]).items():
        rows = late[group]
        starts = gaps.start_ns[rows]
        ends = starts + late_ns[rows]
        taken = IntervalSet(_NO_ROWS, _NO_ROWS)
        taken_ns = np.zeros(len(rows), np.int64)
        for layer, threads in layers:
            own = _own(threads, thread)
            if not len(own):
                continue
            taken = IntervalSet(
                np.concatenate([taken.start_ns, layer.table.start_ns[own]]),
                np.concatenate([taken.end_ns, layer.table.end_ns[own]]),
            )
            won_ns = taken.covered_ns(starts, ends) - taken_ns
            taken_ns += won_ns
            causes[layer.cause][group] += won_ns
            if layer.inferred:
                inferred_ns[group] = won_ns
        causes[outside][group] += ends - starts - taken_ns

    def for_every_gap(times_ns: Ints) -> Ints:
        if not times_ns.any():
            return np.broadcast_to(late_ns.dtype.type(0), len(gaps))
        column = np.zeros_like(late_ns)
        column[late] = times_ns
        return column

    columns = SparseColumns((cause, for_every_gap(each)) for cause, each in causes.items())
    return columns, for_every_gap(inferred_ns)


def _layers(linked: Linked, inferred_loads: Mask) -> Iterator[_Layer]:
    calls, overheads = linked.calls, linked.timeline.overheads
    kinds = classify(linked.timeline.names, overheads.name, overhead_kind)
    of = linked.calls_of
    yield _Layer(GapCause.FIRST_USE, overheads, kinds == OverheadKind.LOAD)
    yield _Layer(GapCause.FIRST_USE, calls, of(CallKind.LOAD))
    yield _Layer(GapCause.FIRST_USE, calls, inferred_loads, inferred=True)
    yield _Layer(GapCause.PROFILER, overheads, kinds == OverheadKind.PROFILER)
    yield _Layer(GapCause.COPY, calls, of(CallKind.COPY) | linked.copies_pageable)
    launching = of(CallKind.LAUNCH, CallKind.GRAPH_LAUNCH, CallKind.ASYNC_COPY)
    yield _Layer(GapCause.LAUNCH, calls, launching)
    yield _Layer(GapCause.ALLOCATION, calls, of(CallKind.ALLOCATION, CallKind.FREE))
    yield _Layer(GapCause.SYNC, calls, of(CallKind.SYNC))
    yield _Layer(GapCause.OTHER_CALL, calls, of(CallKind.OTHER, CallKind.SET_UP))


def _overlapping(layer: _Layer, waiting: IntervalSet) -> Mask:
    """Picks the records that overlap a wait. Most calls are made while the GPU is busy."""
    found = np.zeros(len(layer.chosen), bool)
    for rows in in_parts(rows_where(layer.chosen)):
        found[rows] = waiting.overlaps(layer.table.start_ns[rows], layer.table.end_ns[rows])
    return found


def _own(threads: dict[Thread, Ints], thread: Thread) -> Ints:
    """Returns the thread's rows, and those that name no thread."""
    keys = {thread, (thread[0], NONE), (NONE, NONE)}
    return np.concatenate([threads.get(key, _NO_ROWS) for key in keys])


def turned_ns(gaps: Gaps, late_ns: Ints, floor: Floor) -> Ints:
    """Returns how far into each gap the GPU's ordinary turnaround ends."""
    length_ns = gaps.duration_ns.astype(late_ns.dtype)
    ordinary = length_ns - late_ns <= max(TURNAROUND_NS, TURNAROUND_FLOORS * floor.time_ns)
    return np.where(ordinary, length_ns, late_ns + min(floor.time_ns, length_ns.max(initial=0)))


def remainder_causes(linked: Linked, gaps: Gaps, late_ns: Ints) -> dict[GapCause, Mask]:
    """Picks for each gap the one cause of whatever follows its turnaround."""
    split_ns = gaps.start_ns + late_ns
    graph_launch = pick(linked.call_kind, linked.launch[gaps.after]) == CallKind.GRAPH_LAUNCH
    candidates = {
        GapCause.IN_GRAPH: graph_launch & (linked.ops.kind[gaps.after] != OpKind.GRAPH),
        GapCause.DEPENDENCY: _awaited_end_ns(linked)[gaps.after] >= split_ns,
        GapCause.OTHER_CONTEXT: _switched(linked, gaps, split_ns),
        GapCause.QUEUED_UNEXPLAINED: np.ones(len(gaps), bool),
    }
    left = linked.has_launch[gaps.after]
    causes = {}
    for cause, fits in candidates.items():
        causes[cause] = left & fits
        left = left & ~fits
    return causes


def _awaited_end_ns(linked: Linked) -> Ints:
    """Returns for each op when the work that it waited for on other streams ended."""
    waiters, awaited = awaited_ops(linked)
    if not len(waiters):
        return np.broadcast_to(np.int64(_NEVER), len(linked.ops))
    ends_ns = np.full(len(linked.ops), _NEVER)
    np.maximum.at(ends_ns, waiters, linked.ops.end_ns[awaited])
    return ends_ns


def awaited_ops(linked: Linked) -> tuple[Ints, Ints]:
    """Returns the ops behind a recorded wait for another stream, and the op that each awaited."""
    ops, waits = linked.ops, linked.timeline.waits
    if not len(waits):
        return _NO_ROWS, _NO_ROWS
    streams = {}
    for key, rows in groups(ops.process, ops.stream):
        numbered = rows[ops.correlation[rows] != NONE]
        streams[key] = numbered[np.lexsort((ops.start_ns[numbered], ops.correlation[numbered]))]

    waiters, awaited_rows = [_NO_ROWS], [_NO_ROWS]
    for (process, stream, other), rows in groups(waits.process, waits.stream, waits.on_stream):
        own, others = streams.get((process, stream)), streams.get((process, other))
        if own is None or others is None or stream == other:
            continue
        waiter = np.searchsorted(ops.correlation[own], waits.correlation[rows])
        awaited = np.searchsorted(ops.correlation[others], waits.on_correlation[rows]) - 1
        found = (waiter < len(own)) & (awaited != NONE)
        waiters.append(own[waiter[found]])
        awaited_rows.append(others[awaited[found]])
    return np.concatenate(waiters), np.concatenate(awaited_rows)


def _switched(linked: Linked, gaps: Gaps, split_ns: Ints) -> Mask:
    switches = linked.timeline.switches
    found = np.zeros(len(gaps), bool)
    for (device,), rows in groups(switches.device):
        times_ns = np.sort(switches.time_ns[rows])
        inside = np.searchsorted(times_ns, gaps.end_ns, "right") > np.searchsorted(
            times_ns, split_ns
        )
        found |= inside & (gaps.device == device)
    return found
