"""What the launching thread was doing while the GPU waited for it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bench.model.columns import NONE, Ints, Mask, rows_where
from bench.model.timeline import HostSpans
from bench.trace.api import CallKind, OverheadKind, overhead_kind
from bench.trace.cause import Cause
from bench.trace.intervals import Union
from bench.trace.linked import Linked, Thread, by_thread, classify

_NO_ROWS = np.empty(0, np.int64)


class _Layer(NamedTuple):
    """Records that give their cause to every instant that no earlier layer took."""

    cause: Cause
    table: HostSpans
    chosen: Mask
    inferred: bool = False


def host_causes(
    linked: Linked, launch: Ints, start_ns: Ints, end_ns: Ints, inferred_loads: Mask
) -> tuple[dict[Cause, Ints], Ints]:
    """Splits each interval by what the thread of its launch call did.

    Returns the time of each cause, and the part of `first_use` that is inferred.
    """
    causes: dict[Cause, Ints] = defaultdict(lambda: np.zeros(len(launch), np.int64))
    inferred_ns = np.zeros(len(launch), np.int64)
    late = rows_where(end_ns > start_ns)
    waiting = Union(start_ns[late], end_ns[late])
    layers = [
        (layer, by_thread(layer.table, _overlapping(layer, waiting)))
        for layer in _layers(linked, inferred_loads)
    ]
    outside = Cause.UNKNOWN if linked.timeline.source.launch_calls_only else Cause.HOST_WORK

    for thread, group in linked.threads(launch[late]).items():
        rows = late[group]
        starts, ends = start_ns[rows], end_ns[rows]
        taken = Union(_NO_ROWS, _NO_ROWS)
        taken_ns = np.zeros(len(rows), np.int64)
        for layer, threads in layers:
            own = _own(threads, thread)
            if not len(own):
                continue
            taken = Union(
                np.concatenate([taken.start_ns, layer.table.start_ns[own]]),
                np.concatenate([taken.end_ns, layer.table.end_ns[own]]),
            )
            won_ns = taken.covered_ns(starts, ends) - taken_ns
            taken_ns += won_ns
            causes[layer.cause][rows] += won_ns
            if layer.inferred:
                inferred_ns[rows] = won_ns
        causes[outside][rows] += ends - starts - taken_ns
    return dict(causes), inferred_ns


def _layers(linked: Linked, inferred_loads: Mask) -> Iterator[_Layer]:
    calls, overheads = linked.calls, linked.timeline.overheads
    kinds = classify(linked.timeline.names, overheads.name, overhead_kind)
    of = linked.calls_of
    yield _Layer(Cause.FIRST_USE, overheads, kinds == OverheadKind.LOAD)
    yield _Layer(Cause.FIRST_USE, calls, of(CallKind.LOAD))
    yield _Layer(Cause.FIRST_USE, calls, inferred_loads, inferred=True)
    yield _Layer(Cause.PROFILER, overheads, kinds == OverheadKind.PROFILER)
    yield _Layer(Cause.COPY, calls, of(CallKind.COPY) | linked.copies_pageable)
    launching = of(CallKind.LAUNCH, CallKind.GRAPH_LAUNCH, CallKind.ASYNC_COPY)
    yield _Layer(Cause.LAUNCH, calls, launching)
    yield _Layer(Cause.ALLOCATION, calls, of(CallKind.ALLOCATION, CallKind.FREE))
    yield _Layer(Cause.SYNC, calls, of(CallKind.SYNC))
    yield _Layer(Cause.OTHER_CALL, calls, of(CallKind.OTHER, CallKind.SET_UP))


def _overlapping(layer: _Layer, waiting: Union) -> Mask:
    """Most calls are made while the GPU is busy, and need no further look."""
    rows = rows_where(layer.chosen)
    found = np.zeros(len(layer.chosen), bool)
    found[rows] = waiting.overlaps(layer.table.start_ns[rows], layer.table.end_ns[rows])
    return found


def _own(threads: dict[Thread, Ints], thread: Thread) -> Ints:
    """The thread's rows, and those that name no thread."""
    keys = {thread, (thread[0], NONE), (NONE, NONE)}
    return np.concatenate([threads.get(key, _NO_ROWS) for key in keys])
